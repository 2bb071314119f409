// This tab's game. It lives in sessionStorage, so a reload keeps it and other tabs never see it.

import { about, follower } from "./api.js";

const KEY = "chessmill-game-1";

function fresh() {
  const now = new Date();
  const date = new Date(now - 60_000 * now.getTimezoneOffset()).toISOString().slice(0, 10);
  return { start: about.start, moves: [], tags: { event: "chessmill", date } };
}

class Game extends EventTarget {
  /**
   * `record` is the game: its start position, moves and tags. The board shows it after `ply` moves. `earlier` is the
   * record that "Back to the earlier game" restores, and `branched` says that `record` is a variation of that one.
   */
  state = JSON.parse(sessionStorage.getItem(KEY)) ?? { record: fresh(), ply: 0, earlier: null, branched: false };
  /** The server's description of the current position, or null while that is being fetched. */
  position = null;

  refresh = follower(
    "position",
    () => ({ start: this.record.start, moves: this.record.moves, ply: this.ply }),
    (answer) => {
      if (!answer.error) this.position = answer;
      this.dispatchEvent(new CustomEvent(answer.error ? "error" : "change", { detail: answer.error }));
    },
  );

  get record() { return this.state.record; }
  get ply() { return this.state.ply; }
  get atEnd() { return this.ply === this.record.moves.length; }

  /** The game up to the position on the board, in the form that requests use. */
  get line() { return { start: this.record.start, moves: this.record.moves.slice(0, this.ply) }; }

  #set(changes) {
    this.state = { ...this.state, ...changes };
    this.position = null;
    sessionStorage.setItem(KEY, JSON.stringify(this.state));
    this.refresh();
  }

  /** Replace the moves but keep the start. A loaded game is saved as `earlier`, because its tags no longer apply. */
  #rewrite(moves, tags, losesMoves) {
    const { record, branched } = this.state;
    const loaded = "result" in record.tags;
    const aside = loaded || (losesMoves && !branched) ? { earlier: record, branched: true } : {};
    const kept = loaded ? fresh().tags : record.tags;
    this.#set({ record: { start: record.start, moves, tags: { ...kept, ...tags } }, ply: moves.length, ...aside });
  }

  load(record = fresh(), ply = record.moves.length) {
    const earlier = this.record.moves.length ? this.record : this.state.earlier;
    this.#set({ record, ply, earlier, branched: false });
  }

  go(ply) { this.#set({ ply: Math.max(0, Math.min(ply, this.record.moves.length)) }); }

  /** Make a move if it is legal. It replaces the later moves, unless it is the record's next move and no `tags` are given. */
  play(move, tags) {
    if (!this.position?.legal[move]) return;
    if (!tags && move === this.record.moves[this.ply]) this.go(this.ply + 1);
    else this.#rewrite([...this.line.moves, move], tags, !this.atEnd);
  }

  undo(plies) { this.#rewrite(this.record.moves.slice(0, this.ply - plies), {}, !this.atEnd); }
}

export const game = new Game();
