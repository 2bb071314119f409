// The Play view: a person against a model.

import { follower } from "./api.js";
import { board } from "./board.js";
import { byId } from "./dom.js";
import { game } from "./game.js";
import { settings } from "./settings.js";

const side = byId("side");
side.value = sessionStorage.getItem("chessmill-side") ?? "white";
board.orient(side.value === "black");
side.onchange = () => {
  sessionStorage.setItem("chessmill-side", side.value);
  board.orient(side.value === "black");
  game.refresh();
};

const opponent = settings("opponent", game.refresh, { plays: true });
const mine = () => game.position.turn === side.value;
const waiting = () => play.active && game.position && game.atEnd && !game.position.ending && !mine();

const reply = follower(
  "reply",
  () => (waiting() ? { ...game.line, ...opponent() } : null),
  ({ move, note = "", error = "" }) => {
    byId("play-note").textContent = note;
    byId("play-error").textContent = error;
    if (move) game.play(move, play.tags());
    else byId("status").textContent = "The model cannot move";
  },
  { cancels: true },
);

export const play = {
  update: reply,
  canMove: () => mine() && !game.position.ending,
  status: () => (mine() ? "Your move" : game.atEnd ? "The model is thinking…" : null),
  undoPlies: () => (mine() ? 2 : 1),
  tags: () => ({ white: opponent().model, black: opponent().model, [side.value]: "Human" }),
};
