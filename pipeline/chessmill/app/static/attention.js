// The Attention view: the weights of one query token, shown on the board and token by token.

import { inspected } from "./analyse.js";
import { follower } from "./api.js";
import { board, nameOf } from "./board.js";
import { byId, html, offer, percent, refill } from "./dom.js";
import { game } from "./game.js";

// The chosen layer, head and query; the server picks any that is null. The choice is reset when the model changes,
// and a query chosen by its token number is reset when the position changes.
let choice = {}, model, fen;

const refresh = follower(
  "attention",
  () => (attention.active && game.position ? { ...game.line, ...inspected(), ...choice } : null),
  draw,
);

function choose(changes) {
  choice = { ...choice, ...changes };
  refresh();
}

for (const name of ["layer", "head", "query"]) {
  byId(name).onchange = ({ target }) => choose({ [name]: target.value === "" ? null : +target.value });
}

const visible = (text) => text.replaceAll(" ", "␣").replaceAll("\n", "↵");
const counted = (count) => Array.from({ length: count }, (_, index) => [index + 1, index + 1]);

function thumbnail(weights, head, chosen) {
  const most = Math.max(...weights, Number.MIN_VALUE);
  const cells = weights.map((weight, square) => {
    const [x, y] = board.place(square);
    return html("i", { style: { "--heat": weight / most, "grid-area": `${y + 1} / ${x + 1}` } });
  });
  const attributes = { "data-key": head, "aria-label": `Head ${head}`, "aria-pressed": chosen };
  const onclick = () => choose({ head: chosen ? null : head });
  return html("button", { ...attributes, onclick }, html("span", {}, ...cells), `${head}`);
}

function chip({ text, kind, squares, weight }, index, { query }, most) {
  return html(
    "span",
    {
      class: `${kind} ${index === query ? "query" : ""}`,
      title: `Token ${index}, ${kind} ${squares.map(nameOf).join(" ")}`,
      style: { "--heat": weight / most },
      onclick: () => choose({ query: index }),
      onpointerenter: () => board.mark("pointed", squares),
      onpointerleave: () => board.mark("pointed", []),
    },
    visible(text),
    html("small", {}, (100 * weight).toFixed(1)),
  );
}

function draw(view) {
  const { tokens, heads, shares, squares } = view;
  byId("attention-note").textContent = view.note ?? view.error ?? "";
  if (!view.error) byId("looks").hidden = !tokens;
  if (!tokens) return;
  offer(byId("layer"), counted(view.layers), view.layer);
  offer(byId("head"), [["", "mean"], ...counted(heads.length)], view.head ?? "");
  offer(byId("query"), tokens.map((token, index) => [index, `${index}: ${visible(token.text)}`]), view.query);
  refill(byId("heads"), heads.map((weights, index) => thumbnail(weights, index + 1, index + 1 === view.head)));

  const parts = Object.entries(shares);
  refill(byId("share-bar"), parts.map(([kind, share]) => html("i", { class: kind, style: { width: share } })));
  refill(byId("shares"), parts.map(([kind, share]) => html("span", { class: kind }, `${kind} ${share}`)));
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
    if (model !== inspected().model) choice = {};
    if (fen !== game.position.fen && typeof choice.query === "number") choice.query = null;
    [model, fen] = [inspected().model, game.position.fen];
    board.heat(Array(64).fill(0));
    refresh();
  },
  canMove: () => true,
  onSquare: (square) => choose({ query: nameOf(square) }),
};
