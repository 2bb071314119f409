// The Play view: a person against a model. The model replies to the person's move, or when Start is pressed.

import { autoplay } from "./autoplay.js";
import { board } from "./board.js";
import { byId } from "./dom.js";
import { session } from "./session.js";
import { Settings } from "./settings.js";
import { keep } from "./tab.js";

const side = keep(byId("side"));
const opponent = new Settings("opponent", { plays: true });
const mine = () => session.position.turn === side.value;
const start = () => autoplay.start((colour) => (colour === side.value ? null : opponent));

side.onchange = () => {
  autoplay.stop();
  board.orient(side.value === "black");
  session.redraw();
};
opponent.onChange = () => autoplay.running && start();
byId("undo").onclick = () => session.step(mine() ? -2 : -1);

export const play = {
  start,
  canMove: mine,
  canStart: () => !mine(),
  afterMove: start,
  status(startLabel) {
    if (mine()) return "Your move";
    return autoplay.running ? "The model is thinking…" : `The model's turn: press ${startLabel}`;
  },
};
