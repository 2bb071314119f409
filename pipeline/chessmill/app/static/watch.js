// The Watch view: two models play each other.

import { follower } from "./api.js";
import { byId } from "./dom.js";
import { game } from "./game.js";
import { settings } from "./settings.js";

const seats = {
  white: settings("white", game.refresh, { plays: true }),
  black: settings("black", game.refresh, { plays: true, index: -1 }),
};
let movesLeft = 0, timer;

function setMovesLeft(count) {
  movesLeft = count;
  byId("run").textContent = count > 1 ? "Pause" : "Start";
}

const reply = follower(
  "reply",
  () => (movesLeft && game.position && game.atEnd ? { ...game.line, ...seats[game.position.turn]() } : null),
  ({ move, note = "", error = "" }) => {
    byId("watch-note").textContent = note;
    byId("watch-error").textContent = error;
    setMovesLeft(move ? movesLeft - 1 : 0);
    if (move) game.play(move, { white: seats.white().model, black: seats.black().model });
  },
  { cancels: true },
);

function start(count) {
  setMovesLeft(count);
  if (game.atEnd) reply();
  else if (count) game.go(Infinity);
}

byId("run").onclick = () => start(movesLeft > 1 ? 0 : Infinity);
byId("step").onclick = () => start(1);

export const watch = {
  update() {
    const over = game.atEnd && game.position.ending !== null;
    byId("run").disabled = byId("step").disabled = over;
    if (over || !game.atEnd) setMovesLeft(0);
    clearTimeout(timer);
    timer = setTimeout(reply, byId("pace").value);
  },
  leave: () => setMovesLeft(0),
  canMove: () => true,
};
