// The page's entry point. It connects the game, the board and the four views, of which one is active at a time.
//
// Every view has `update()`, which is called for each new position while the view is active, and `canMove()`, which
// says whether the user may move now. A view may also have:
//   status()          the text under the board
//   undoPlies()       how many plies Undo takes back
//   tags()            the PGN tags to set when the user moves
//   leave()           called when another view becomes active
//   onSquare(square)  receives clicks on the board, which then make no moves

import { analyse } from "./analyse.js";
import { ask } from "./api.js";
import { attention } from "./attention.js";
import { board } from "./board.js";
import { byId } from "./dom.js";
import { game } from "./game.js";
import { play } from "./play.js";
import { drawRecord } from "./record.js";
import { watch } from "./watch.js";

const views = new Map(Object.entries({ play, watch, analyse, attention }));
let view;

const undoPlies = () => view.undoPlies?.() ?? 1;
const makeMove = (move) => game.play(move, view.tags?.());

function draw() {
  const { turn, legal, check, ending } = game.position;
  board.show(game.position, game.record.moves[game.ply - 1]);
  if (view.canMove() && !view.onSquare) board.offer(Object.keys(legal));
  const waits = view.status?.() ?? `${turn === "white" ? "White" : "Black"} to move`;
  byId("status").textContent = ending ?? (check === null ? waits : `Check. ${waits}`);
  byId("undo").disabled = game.ply < undoPlies();
  byId("trouble").textContent = byId("move-error").textContent = "";
  drawRecord();
  view.update();
}

function route() {
  const name = views.has(location.hash.slice(1)) ? location.hash.slice(1) : "play";
  view?.leave?.();
  view = views.get(name);
  for (const one of views.values()) one.active = one === view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  for (const part of document.querySelectorAll("[data-views]")) part.hidden = !part.dataset.views.includes(name);
  game.refresh();
}

board.onMove = makeMove;
board.onSquare = (square) => view.onSquare?.(square);
byId("first").onclick = () => game.go(0);
byId("previous").onclick = () => game.go(game.ply - 1);
byId("next").onclick = () => game.go(game.ply + 1);
byId("last").onclick = () => game.go(Infinity);
byId("undo").onclick = () => {
  if (game.position) game.undo(undoPlies());
  else if (byId("trouble").textContent && game.ply) game.undo(1); // lets the user back out of a move that the server rejects
};
byId("new").onclick = () => game.load();
byId("flip").onclick = () => {
  board.orient(!board.flipped);
  game.refresh();
};

byId("typed").onsubmit = async (event) => {
  event.preventDefault();
  const field = event.target.elements.move, { position } = game;
  if (!position || !field.value.trim()) return;
  const refusal = { error: position.ending ? "the game is over" : "it is the model's turn" };
  const { move, error = "" } = view.canMove() ? await ask("move", { ...game.line, text: field.value }) : refusal;
  byId("move-error").textContent = error;
  if (!move || position.fen !== game.position?.fen) return;
  field.value = "";
  makeMove(move);
};

document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const taken = event.defaultPrevented || event.altKey || event.target.closest("input, select, textarea, dialog");
  if (step && !taken) game.go(game.ply + step);
};

game.addEventListener("change", draw);
game.addEventListener("error", ({ detail }) => {
  byId("trouble").textContent = detail;
  if (!game.position) byId("undo").disabled = !game.ply;
});
window.onhashchange = route;
route();
