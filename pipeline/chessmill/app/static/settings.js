// The form fields that choose a model and how it plays. The server says which models and searches there are.

import { about } from "./api.js";
import { byId, offer, whole } from "./dom.js";
import { notify } from "./notice.js";
import { recall, remember } from "./tab.js";

const WORDS = ["model", "search", "decode"]; // the other fields are numbers

const modelLabel = ({ name, family, parameters }) => `${name} (${family}, ${whole(parameters)} parameters)`;

export class Settings {
  /** Called when a field has changed. */
  onChange = () => {};

  #form;
  #dropComplaint = () => {};

  /** Fill the form `id` with the fields for a model, at first the one at `index`. With `plays`, add its search. */
  constructor(id, { plays = false, index = 0 } = {}) {
    const form = (this.#form = byId(id)), fields = form.elements;
    form.append(...["model-fields", ...(plays ? ["style-fields"] : [])].map((name) => byId(name).content.cloneNode(true)));
    offer(fields.model, about.models.map((model) => [model.name, modelLabel(model)]), about.models.at(index).name);
    for (const [name, most] of Object.entries(about.limits)) if (fields[name]) fields[name].max = most;

    this.#adapt();
    for (const [name, value] of recall(id) ?? []) {
      if (fields[name].options && ![...fields[name].options].some((option) => option.value === value)) continue;
      fields[name].value = value;
      this.#adapt();
    }
    form.onsubmit = (event) => event.preventDefault();
    form.oninput = () => !this.#invalid && this.#dropComplaint();
    form.onchange = ({ target }) => {
      // A model starts with its own first search, if the old model's menu started with another.
      if (plays && target === fields.model && fields.search.options[0].value !== this.model.searches[0]) fields.search.value = "";
      this.#adapt();
      remember(id, [...new FormData(form)]);
      this.read();
      this.onChange();
    };
  }

  /** The server's description of the chosen model. */
  get model() { return about.models[this.#form.elements.model.selectedIndex]; }

  get #invalid() { return this.#form.querySelector(":invalid"); }

  /** Offer the model's searches, and hide the fields that do not apply. */
  #adapt() {
    const { model } = this, fields = this.#form.elements;
    if (fields.search) offer(fields.search, model.searches.map((search) => [search, about.searches[search].title]));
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

  /** The settings in the form that the server takes. If a field is wrong, tell the user and return null. */
  read() {
    const field = this.#invalid;
    this.#dropComplaint();
    if (field) {
      const label = field.parentElement.firstChild.data.trim(), owner = this.#form.dataset.owner ?? "";
      const number = field.step === "any" ? "a number" : "a whole number";
      this.#dropComplaint = notify(`${owner} ${label.toLowerCase()} must be ${number} from ${field.min} to ${field.max}`.trim());
      return null;
    }
    const given = [...new FormData(this.#form)].filter(([, value]) => value !== "");
    return Object.fromEntries(given.map(([name, value]) => [name, WORDS.includes(name) ? value : +value]));
  }
}
