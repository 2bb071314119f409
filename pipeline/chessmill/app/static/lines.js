// The part of the Analyse view that shows the best lines of an NNUE model's search.

import { byId, html, refill, whole } from "./dom.js";
import { inquirer, inspected, modelQuestion } from "./inspection.js";
import { moveLabel } from "./moves.js";
import { session } from "./session.js";

function lineItem({ score, moves, sans }, player) {
  const { ply } = session.game.nodes[session.node];
  const button = (san, index) => {
    const onclick = () => session.move(moves.slice(0, index + 1), player);
    return html("button", { onclick }, ...moveLabel(ply + index + 1, san, index === 0));
  };
  return html("li", {}, html("b", {}, score), html("div", { class: "moves" }, ...sans.map(button)));
}

function draw({ lines = [], depth, nodes, player, error }) {
  byId("searched").textContent = lines.length ? `depth ${depth}, ${whole(nodes)} nodes` : error ? "no answer" : "searching…";
  refill(byId("lines"), lines.map((line) => lineItem(line, player)));
}

/** Return the function that updates the lines for a new position. `wanted()` says whether they are on screen. */
export function followLines(wanted) {
  const question = () => (wanted() && inspected.model.shows_lines ? modelQuestion() : null);
  const askLines = inquirer("lines", question, draw, { cancels: true });
  return () => {
    byId("search").hidden = !inspected.model.shows_lines;
    draw({});
    askLines();
  };
}
