// The Attention view: the weights of one query token, shown on the board and token by token.

import { board } from "./board.js";
import { byId, html, offer, percent, refill } from "./dom.js";
import { inquirer, modelQuestion } from "./inspection.js";
import { nameOf } from "./squares.js";
import { recall, remember } from "./tab.js";

// The chosen layer, head and query. A query is a square's name or a token's key, so it holds in other positions and
// models. The server uses its default for any that is null, or that the model lacks.
let choice = recall("attention") ?? {};

const refresh = inquirer("attention", () => (attention.active ? modelQuestion({ ...choice, lenient: true }) : null), draw);

function choose(changes) {
  choice = { ...choice, ...changes };
  remember("attention", choice);
  refresh();
}

for (const name of ["layer", "head"]) byId(name).onchange = ({ target }) => choose({ [name]: +target.value || null });
byId("query").onchange = ({ target }) => choose({ query: target.value || null });

const visible = (text) => text.replaceAll(" ", "␣").replaceAll("\n", "↵");

function thumbnail(weights, head, chosen) {
  const most = Math.max(...weights, Number.MIN_VALUE);
  const cells = weights.map((weight, square) => {
    const [x, y] = board.place(square);
    return html("i", { style: { "--heat": weight / most, "grid-area": `${y + 1} / ${x + 1}` } });
  });
  const attributes = { "data-key": head, "aria-pressed": chosen };
  const onclick = () => choose({ head: chosen ? null : head });
  return html("button", { ...attributes, onclick }, html("span", {}, ...cells), `Head ${head}`);
}

function chip({ text, kind, squares, weight, key }, index, { query }, most) {
  return html(
    "span",
    {
      class: `${kind} ${index === query ? "query" : ""}`,
      title: `Token ${index}, ${kind} ${squares.map(nameOf).join(" ")}`,
      style: { "--heat": weight / most },
      onclick: () => choose({ query: key }),
      onpointerenter: () => board.mark("pointed", squares),
      onpointerleave: () => board.mark("pointed", []),
    },
    visible(text),
    html("small", {}, (100 * weight).toFixed(1)),
  );
}

function drawMenus({ layer_numbers: numbers, all_layers: allLayers, layer, heads, head, tokens, query }) {
  const { key, text, squares } = tokens[query];
  const isChosen = choice.query === key || squares.map(nameOf).includes(choice.query);
  const queries = tokens.map((token, index) => [token.key, `${visible(token.text)} (token ${index})`]);
  offer(byId("layer"), numbers.map((number, index) => [index + 1, `${number} of ${allLayers}`]), layer);
  offer(byId("head"), [["", "mean"], ...heads.map((_, index) => [index + 1, index + 1])], head ?? "");
  offer(byId("query"), [["", isChosen ? "automatic" : `automatic: ${visible(text)}`], ...queries], isChosen ? key : "");
}

function draw(view) {
  const { tokens, heads, shares, squares } = view;
  byId("attention-note").textContent = view.note ?? "";
  byId("looks").hidden = !tokens;
  if (!tokens) return board.heat(null);
  drawMenus(view);
  byId("caveat").textContent = view.caveat;
  refill(byId("heads"), heads.map((weights, index) => thumbnail(weights, index + 1, index + 1 === view.head)));

  const parts = Object.entries(shares);
  refill(byId("share-bar"), parts.map(([kind, share]) => html("i", { class: kind, style: { width: share } })));
  for (const [kind, share] of parts) byId("shares").querySelector(`.${kind}`).textContent = `${kind} ${share}`;
  byId("warning").textContent = view.warning ?? "";

  const most = Math.max(...tokens.map((token) => token.weight));
  refill(byId("tokens"), tokens.map((token, index) => chip(token, index, view, most)));
  const grouped = tokens.some((token) => token.squares.length > 1);
  byId("scale").textContent =
    `The darkest square has ${percent(Math.max(...squares))} of the attention, and the query is framed.` +
    (grouped ? " A token of several squares is split equally between them, which can look like a pattern." : "");
  board.heat(squares, tokens[view.query].squares);
}

export const attention = {
  update() {
    board.heat(Array(64).fill(0));
    refresh();
  },
  onSquare: (square) => choose({ query: nameOf(square) }),
};
