// Asks the user to choose among a few buttons.

import { byId, html } from "./dom.js";
import { picture, PIECE_NAMES } from "./squares.js";

/** Show a question with `[value, label]` choices. Resolves to the chosen value, or to "" if it is cancelled. */
export function choose(question, choices) {
  const dialog = byId("dialog");
  byId("question").textContent = question;
  byId("choices").replaceChildren(...choices.map(([value, label]) => html("button", { value }, label)));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** Ask what a pawn of this colour becomes. Resolves to the piece's letter in UCI, or to "". */
export function choosePromotion(colour) {
  const choice = (kind) => [kind, picture(colour === "white" ? kind.toUpperCase() : kind, PIECE_NAMES[kind])];
  return choose("Promote to", [..."qrbn"].map(choice));
}
