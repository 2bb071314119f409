// The panel that shows the game: its players, its moves with their variations, and who made the move on the board.

import { byId, html, refill } from "./dom.js";
import { UNKNOWN } from "./game.js";
import { session } from "./session.js";

/** A move's text, which has a number if it is White's or `startsLine`. `ply` counts the moves up to and with it. */
export function moveLabel(ply, san, startsLine) {
  const number = ply % 2 || startsLine ? `${Math.ceil(ply / 2)}${ply % 2 ? "." : "…"} ` : "";
  return [html("span", {}, number), san];
}

const creditOf = ({ by }) => (by && by !== UNKNOWN ? `by ${by}` : "from the loaded PGN");

function moveButton(node, startsLine) {
  const step = session.game.nodes[node];
  const attributes = {
    class: step.comment ? "remarked" : "",
    title: creditOf(step),
    tabindex: node === session.node ? 0 : -1,
    "data-key": node,
    "aria-current": node === session.node,
    onclick: () => session.go(node),
  };
  return html("button", attributes, ...moveLabel(step.ply, step.san, startsLine));
}

/** The line that starts with the first of some sibling nodes. As in PGN, each move is followed by its alternatives. */
function lineParts(siblings, mainLine) {
  const parts = [];
  let startsLine = true;
  while (siblings.length) {
    const node = siblings.find((one) => mainLine.has(one)) ?? siblings[0], others = siblings.filter((one) => one !== node);
    parts.push(moveButton(node, startsLine));
    parts.push(...others.map((other) => html("div", { class: "variation" }, ...lineParts([other], mainLine))));
    startsLine = others.length > 0;
    siblings = session.game.nodes[node].children;
  }
  return parts;
}

function drawPlayers({ players, tags, loaded, result }) {
  for (const [colour, name] of Object.entries(players)) {
    const rating = tags[`${colour}_elo`] ? ` (${tags[`${colour}_elo`]})` : "";
    byId(`${colour}-player`).textContent = byId(`${colour}-player`).title = name === UNKNOWN ? "–" : name + rating;
  }
  const facts = loaded ? [tags.event, tags.site, tags.date, tags.opening] : [tags.date];
  byId("tags").textContent = [result, ...facts].filter(Boolean).join(" · ");
}

/** Scroll the list, and never the page, if the current move is out of its view. */
function reveal(list) {
  const { offsetTop = 0, offsetHeight = 0 } = list.querySelector("[aria-current=true]") ?? {};
  const inView = offsetTop >= list.scrollTop && offsetTop + offsetHeight <= list.scrollTop + list.clientHeight;
  if (!inView) list.scrollTop = offsetTop - list.clientHeight / 2;
}

export function drawMoves() {
  const { game, node } = session, step = game.nodes[node];
  drawPlayers(game);
  refill(byId("moves"), lineParts(game.nodes[0].children, new Set(game.path(game.main))));
  reveal(byId("moves"));
  const credit = node ? [html("b", {}, ...moveLabel(step.ply, step.san, true)), ` ${creditOf(step)}. `] : [];
  byId("credit").replaceChildren(...credit, html("i", {}, step.comment));
  byId("promote").hidden = game.loaded || session.tip === game.main;
}

byId("promote").onclick = () => session.promote();
