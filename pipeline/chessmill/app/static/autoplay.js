// Lets models move. Nothing else does, and it runs only from `start` until the user does anything to the game.
//
// It sends a "change" event when it starts or stops.

import { ask, report } from "./api.js";
import { clearNotice, notify } from "./notice.js";
import { session } from "./session.js";

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

class Autoplay extends EventTarget {
  #controller = null;
  #dropNote = () => {};

  get running() { return this.#controller !== null; }

  #set(controller) {
    this.#controller?.abort();
    this.#controller = controller;
    this.dispatchEvent(new Event("change"));
  }

  stop() { this.#set(null); }

  /**
   * Play on from the position on the board. `seatOf(colour)` gives the `Settings` of that colour's model, or null for
   * the user. Play stops at the user's turn, or after `plies` moves. `pause()` gives the milliseconds between moves.
   */
  async start(seatOf, { plies = Infinity, pause = () => 0 } = {}) {
    const controller = new AbortController(), { signal } = controller;
    const seat = () => !session.position.ending && seatOf(session.position.turn);
    const retry = () => this.start(seatOf, { plies, pause });
    clearNotice();
    this.#set(controller);
    while (!signal.aborted && seat() && (await this.#reply(seat(), signal, retry)) && --plies && seat()) await sleep(pause());
    if (!signal.aborted) this.stop();
  }

  /** Ask a model for its move and make it. Returns whether that worked. */
  async #reply(seat, signal, retry) {
    const settings = seat.read(), { position } = session;
    if (!settings) return false;
    const answer = await ask("reply", { ...session.line, ...settings }, signal);
    // An action that was already under way at the start may have changed the position since.
    if (signal.aborted || position !== session.position) return false;
    if (answer.error) {
      report(answer, retry);
      return false;
    }
    const moved = await session.move([answer.move], answer.player, { played: true, comment: answer.note, signal, retry });
    this.#dropNote();
    if (moved && answer.note) this.#dropNote = notify(`The model ${answer.note}`, { kind: "note" });
    return moved;
  }
}

export const autoplay = new Autoplay();
session.addEventListener("interrupt", () => autoplay.stop());
