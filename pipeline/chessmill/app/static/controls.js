// The status line and the controls beside the board, which act through the active view (see main.js).

import { ask, report } from "./api.js";
import { autoplay } from "./autoplay.js";
import { board } from "./board.js";
import { choosePromotion } from "./dialog.js";
import { byId } from "./dom.js";
import { HUMAN } from "./game.js";
import { hand } from "./hand.js";
import { notify } from "./notice.js";
import { session } from "./session.js";

const field = byId("typed").elements.move;
let view, dropComplaint = () => {};

export const canMove = () => !session.ending && (view.canMove?.() ?? true);

function statusText(startLabel) {
  const { game, node, ending, position } = session;
  if (ending) return ending;
  const recorded = game.result && node === game.main ? `The game ended ${game.result}. ` : "";
  const waits = view.status?.(startLabel) ?? `${position.turn === "white" ? "White" : "Black"} to move`;
  return recorded + (position.check === null ? waits : `Check. ${waits}`);
}

/** Bring the status and the buttons up to date. They act through `active` from now on. */
export function drawControls(active = view) {
  view = active;
  const over = session.position.ending !== null, startLabel = session.node ? "Continue" : "Start";
  byId("status").textContent = statusText(startLabel);
  byId("run").textContent = autoplay.running ? "Pause" : startLabel;
  byId("run").disabled = over || !view.canStart?.();
  byId("step").disabled = over;
  byId("undo").disabled = !session.node;
}

async function makeMove(move) {
  const mover = view, options = { played: "start" in view, retry: () => makeMove(move) };
  if ((await session.move([move], HUMAN, options)) && mover.active) mover.afterMove?.();
}

async function makeTypedMove() {
  const { position } = session;
  if (!field.value.trim()) return;
  if (!canMove()) {
    dropComplaint = notify(session.ending ? "the game is over" : "it is the model's turn");
    return;
  }
  const answer = await ask("move", { ...session.line, text: field.value, ask_promotion: true });
  if (answer.error) {
    dropComplaint = report(answer, makeTypedMove);
    return;
  }
  const move = answer.move ?? answer.promotion + (await choosePromotion(position.turn));
  if (position !== session.position || !position.legal[move]) return;
  field.value = "";
  makeMove(move);
}

hand.onMove = makeMove;
hand.onSquare = (square) => view.onSquare?.(square);
autoplay.addEventListener("change", () => view && drawControls());

for (const [id, plies] of Object.entries({ first: -Infinity, previous: -1, next: 1, last: Infinity })) {
  byId(id).onclick = () => session.step(plies);
}
byId("run").onclick = () => (autoplay.running ? autoplay.stop() : view.start());
byId("flip").onclick = () => {
  board.orient(!board.flipped);
  session.redraw();
};
field.oninput = () => dropComplaint();
byId("typed").onsubmit = (event) => {
  event.preventDefault();
  makeTypedMove();
};

document.addEventListener("keydown", (event) => {
  const plies = { ArrowLeft: -1, ArrowRight: 1 }[event.key], { target } = event;
  const editsText = target.matches("input:not([type=checkbox]), textarea") && target.value !== "";
  if (!plies || event.defaultPrevented || event.altKey || event.metaKey || editsText || target.closest("dialog")) return;
  event.preventDefault(); // a menu that has the focus would otherwise change its choice
  session.step(plies);
});
