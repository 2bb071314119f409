// The page's entry point. It draws the session, and switches among the four views, which never changes the game.
//
// `active` is set on the view that is shown. A view may have any of these:
//   update()            called for each new position while the view is active
//   canMove()           whether the user may move now; the default is yes
//   start()             lets the models play on. In a view that has this, moves count as played and not as analysis
//   canStart()          whether that is possible now
//   afterMove()         called once the user has moved
//   status(startLabel)  the text beside the board, given the word on the Start button
//   onSquare(square)    receives clicks on the board, which then make no moves

import { analyse } from "./analyse.js";
import { attention } from "./attention.js";
import { autoplay } from "./autoplay.js";
import { board } from "./board.js";
import { canMove, drawControls } from "./controls.js";
import { byId } from "./dom.js";
import { drawGames } from "./games.js";
import { hand } from "./hand.js";
import { drawMoves } from "./moves.js";
import { clearNotice } from "./notice.js";
import { play } from "./play.js";
import { adoptReleasedGames } from "./released.js";
import { session } from "./session.js";
import "./transfer.js";
import { watch } from "./watch.js";

const views = new Map(Object.entries({ play, watch, analyse, attention }));
let view;

function draw() {
  const { game, node, position } = session;
  board.show(position, game.nodes[node].move);
  drawControls(view);
  hand.offer(canMove() && !view.onSquare ? position : null);
  drawMoves();
  drawGames();
  byId("fen").value = position.fen;
  view.update?.();
}

function route() {
  const name = views.has(location.hash.slice(1)) ? location.hash.slice(1) : "play";
  autoplay.stop();
  view = views.get(name);
  for (const one of views.values()) one.active = one === view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  for (const part of document.querySelectorAll("[data-views]")) part.hidden = !part.dataset.views.includes(name);
  draw();
}

for (const button of document.querySelectorAll(".explain")) button.onclick = () => byId("terms").scrollIntoView();

await adoptReleasedGames();
await session.resume();
session.addEventListener("change", draw);
window.onhashchange = () => {
  clearNotice();
  route();
};
route();
