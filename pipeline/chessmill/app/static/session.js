// Which game and position this tab shows, and every action that changes that.
//
// An action takes effect only once the server has described the position that it leads to. So the board, the moves
// and the stored game always agree, and a failed request changes nothing.
//
// Events: "interrupt" as soon as the user asks for another position, and "change" when there is one to draw.

import { about, ask, report } from "./api.js";
import { Game } from "./game.js";
import { library } from "./library.js";
import { clearNotice } from "./notice.js";
import { recall, remember } from "./tab.js";

const TRAIL_LENGTH = 200;
const PATIENCE_MILLISECONDS = 30_000;

/** Ask for the position after `node` and some more `moves`, and for any SAN that the game's nodes still lack. */
async function describe(game, node, moves) {
  const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS), line = game.line(node);
  if (game.nodes.some(({ move, san }) => move && !san)) {
    const answer = await ask("notation", { tree: game.tree }, signal);
    if (answer.error) return answer;
    answer.sans.forEach((san, index) => (game.nodes[index + 1].san = san));
  }
  return ask("position", { ...line, moves: [...line.moves, ...moves] }, signal);
}

class Session extends EventTarget {
  game = new Game({ start: about.start });
  /** The node on the board, and the end of the line that stepping forward follows. */
  node = 0;
  tip = 0;
  /** The server's description of the position on the board. */
  position = about.position;

  /** The `{id, node}` of each game or line that was left, latest last. */
  #trail = [];
  #queue = Promise.resolve();

  get line() { return this.game.line(this.node); }
  /** The node that the line goes on to, if there is one. */
  get next() { return this.game.path(this.tip).find((node) => node > this.node); }
  /** How the game ended here, if it did. A loaded game may go on past a draw that nobody claimed. */
  get ending() { return this.next ? null : this.position.ending; }
  /** The `{id, node}` that `back` returns to, if there is one. */
  get earlier() {
    return this.#trail.findLast(({ id, node }) => library.get(id) && (id !== this.game.id || node !== this.node));
  }

  /**
   * Run an action after those before it, and return whether it took effect. `plan()` gives the `game` and `node` to
   * show, and `moves` to make there, or nothing if the action no longer applies. Its `commit(position)` makes the
   * changes. An action with a `signal` is a model's, and is dropped once that is aborted.
   */
  #act(plan, { signal, retry = () => this.#act(plan) } = {}) {
    if (!signal) {
      clearNotice();
      this.dispatchEvent(new Event("interrupt"));
    }
    const run = async () => {
      const planned = plan();
      if (!planned) return false;
      const { game = this.game, node, moves = [], commit = () => this.#show(game, node) } = planned;
      const position = await describe(game, node, moves);
      if (signal?.aborted) return false;
      if (position.error) {
        report(position, retry);
        return false;
      }
      commit(position);
      this.position = position;
      remember("place", { id: this.game.id, node: this.node, tip: this.tip, trail: this.#trail });
      this.redraw();
      return true;
    };
    return (this.#queue = this.#queue.then(run).catch(reportError));
  }

  #show(game, node) {
    const staysOnLine = game === this.game && game.leadsTo(node, this.tip);
    Object.assign(this, { game, node, tip: game.endOf(staysOnLine ? this.tip : node) });
  }

  /** Note where we are for `back`, unless that is an empty board that was never stored. */
  #leave(node = this.node) {
    if (this.game.id) this.#trail = [...this.#trail, { id: this.game.id, node }].slice(-TRAIL_LENGTH);
  }

  redraw() { this.dispatchEvent(new Event("change")); }

  /** Return to where this tab was before a reload. */
  resume() {
    const { id, node, tip = node, trail = [] } = recall("place") ?? {}, game = library.get(id);
    this.#trail = trail;
    const commit = () => Object.assign(this, { game, node, tip: game.endOf(tip) });
    return this.#act(() => game?.nodes[tip] && { game, node, commit });
  }

  go(node) {
    const { game } = this;
    return this.#act(() => game === this.game && { node });
  }

  /** Step along the current line, forward or back, as far as it goes. */
  step(plies) {
    return this.#act(() => {
      const line = [0, ...this.game.path(this.tip)];
      const node = line[Math.max(0, Math.min(line.indexOf(this.node) + plies, line.length - 1))];
      return node !== this.node && { node };
    });
  }

  /** Show another game, at the end of its main line. */
  open(game) {
    const commit = () => {
      this.#leave();
      if (!game.id && game.start !== about.start) library.save(game);
      this.#show(game, game.main);
    };
    return this.#act(() => ({ game, node: game.main, commit }));
  }

  /** Return to the last game or line that was left. */
  back() {
    return this.#act(() => {
      const place = this.earlier;
      if (!place) return null;
      const game = library.get(place.id), node = game.nodes[place.node] ? place.node : game.main;
      const commit = () => {
        this.#trail = this.#trail.slice(0, this.#trail.lastIndexOf(place));
        this.#show(game, node);
      };
      return { game, node, commit };
    });
  }

  /** Make the current line the main line, and show its end. */
  promote() {
    const commit = ({ result }) => {
      this.node = this.game.main = this.tip;
      this.game.tags.result = result;
      library.save(this.game);
    };
    return this.#act(() => ({ node: this.tip, commit }));
  }

  /**
   * Make UCI `moves` from the position on the board, credited to `by`. See `Game.record` for `played`. The other
   * options are the `signal` and `retry` of `#act`.
   */
  move(moves, by, { played = false, comment = "", ...options } = {}) {
    const from = { game: this.game, node: this.node };
    const commit = ({ sans, result }) => {
      const steps = moves.map((move, index) => ({ move, by, comment, san: sans.at(index - moves.length) }));
      const oldMain = from.game.main;
      const { game, node } = from.game.record(from.node, steps, played);
      if (game !== from.game) this.#leave();
      else if (!game.leadsTo(node, this.tip) && !game.leadsTo(this.tip, node)) this.#leave(this.tip);
      if (game.main !== oldMain) game.tags.result = "*";
      if (node === game.main && !game.result) game.tags.result = result;
      library.save(game);
      this.#show(game, node);
    };
    const applies = () => from.game === this.game && from.node === this.node && this.position.legal[moves[0]];
    return this.#act(() => applies() && { node: from.node, moves, commit }, options);
  }
}

export const session = new Session();
