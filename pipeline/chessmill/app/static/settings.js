// The form fields that choose a model and how it plays. The server says which models and searches there are.

import { about } from "./api.js";
import { byId, offer, whole } from "./dom.js";

const WORDS = ["model", "search", "decode"]; // the other fields are numbers

/**
 * Fill a form with the fields for choosing a model and, if `plays` is set, its search. Returns a function that gives
 * the current settings in the form that the server takes. Fields that do not apply are hidden and not sent.
 */
export function settings(id, onChange, { plays = false, index = 0 } = {}) {
  const form = byId(id), fields = form.elements, key = `chessmill-${id}`;
  form.append(...["model-fields", ...(plays ? ["style-fields"] : [])].map((name) => byId(name).content.cloneNode(true)));
  const label = ({ name, family, parameters }) => `${name} (${family}, ${whole(parameters)} parameters)`;
  offer(fields.model, about.models.map((model) => [model.name, label(model)]), about.models.at(index).name);
  for (const [name, most] of Object.entries(about.limits)) if (fields[name]) fields[name].max = most;

  function adapt() {
    const model = about.models[fields.model.selectedIndex];
    if (plays) offer(fields.search, model.searches.map((search) => [search, about.searches[search].title]));
    const search = about.searches[fields.search?.value];
    const applies = {
      rating: model.takes_rating,
      outcome: model.takes_rating,
      decode: model.writes_moves,
      depth: search?.depth,
      seconds: search?.seconds,
    };
    for (const field of fields) field.parentElement.hidden = field.disabled = applies[field.name] === false;
  }

  adapt();
  for (const [name, value] of JSON.parse(sessionStorage.getItem(key)) ?? []) {
    if (fields[name].options && ![...fields[name].options].some((option) => option.value === value)) continue;
    fields[name].value = value;
    adapt();
  }
  form.onsubmit = (event) => event.preventDefault();
  form.onchange = () => {
    adapt();
    sessionStorage.setItem(key, JSON.stringify([...new FormData(form)]));
    onChange();
  };
  return () => {
    const given = [...new FormData(form)].filter(([, value]) => value !== "");
    return Object.fromEntries(given.map(([name, value]) => [name, WORDS.includes(name) ? value : +value]));
  };
}
