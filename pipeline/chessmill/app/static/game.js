// A game as a tree of moves, each with who made it. Moves are only ever added, so no action can lose one.
//
// A node is a number. Node 0 is the start position, and every other node is the position after one move.

export const HUMAN = "Human";
export const UNKNOWN = "?";

/** The tags of a game that starts today. */
export function freshTags() {
  const now = new Date();
  return { event: "chessmill", date: new Date(now - 60_000 * now.getTimezoneOffset()).toISOString().slice(0, 10) };
}

export class Game {
  /** The game's key in the library, once it has been stored. */
  id = null;
  /** The node where the main line ends. It has no moves after it. */
  main = 0;
  /** Each node's `{parent, move, by, comment, san, ply, children}`. `san` is missing until the server has given it. */
  nodes;

  /** Takes the server's `Tree` (see tree.py). `loaded` marks a game from a PGN, whose main line is never replaced. */
  constructor({ start, tags = freshTags(), authors = [], steps = [], main = 0, comment = "" }, loaded = false) {
    Object.assign(this, { start, tags, loaded });
    const [, turn, , , , number] = start.split(" ");
    this.nodes = [{ comment, ply: 2 * (number - 1) + (turn === "b"), children: [] }];
    for (const [parent, move, author, comment] of steps) this.add(parent, { move, by: authors[author] ?? null, comment });
    this.main = main;
  }

  /** The game as the server's `Tree`, with the players of the main line in its tags. */
  get tree() {
    const moves = this.nodes.slice(1), authors = [...new Set(moves.map(({ by }) => by))].filter((by) => by !== null);
    const steps = moves.map(({ parent, move, by, comment }) => [parent, move, by === null ? null : authors.indexOf(by), comment]);
    const tags = { ...this.tags, ...this.players };
    return { start: this.start, tags, authors, steps, main: this.main, comment: this.nodes[0].comment };
  }

  /** Everybody who made White's moves on the main line, and the same for Black. */
  get players() {
    const line = this.path(this.main);
    const playerOf = (colour) => {
      const names = line.filter((node) => this.moverOf(node) === colour).map((node) => this.nodes[node].by ?? UNKNOWN);
      return [...new Set(names)].join(" / ") || (this.tags[colour] ?? UNKNOWN);
    };
    return { white: playerOf("white"), black: playerOf("black") };
  }

  /** The main line's result, or null if it has none yet. */
  get result() { return (this.tags.result ?? "*") === "*" ? null : this.tags.result; }

  moverOf(node) { return this.nodes[node].ply % 2 ? "white" : "black"; }

  /** The nodes from the first move to `node`. */
  path(node) {
    const path = [];
    for (; node; node = this.nodes[node].parent) path.push(node);
    return path.reverse();
  }

  /** Whether `node` is `later` itself, or lies on the way to it. */
  leadsTo(node, later) {
    while (later > node) later = this.nodes[later].parent;
    return later === node;
  }

  /** The end of a line through `node`: the main line if it can be, and otherwise the oldest. */
  endOf(node) {
    if (this.leadsTo(node, this.main)) return this.main;
    while (this.nodes[node].children.length) node = this.nodes[node].children[0];
    return node;
  }

  /** The game up to `node`, in the form that requests use. */
  line(node) { return { start: this.start, moves: this.path(node).map((one) => this.nodes[one].move) }; }

  /** Add a move after the node `parent`, and return its node. */
  add(parent, { move, by, comment = "", san }) {
    const node = this.nodes.push({ parent, move, by, comment, san, ply: this.nodes[parent].ply + 1, children: [] }) - 1;
    this.nodes[parent].children.push(node);
    if (parent === this.main) this.main = node;
    return node;
  }

  /** A new game that has this one's moves up to `node`. */
  copyTo(node) {
    const copy = new Game({ start: this.start });
    for (const one of this.path(node)) copy.add(copy.main, this.nodes[one]);
    return copy;
  }

  /**
   * Record `{move, by, comment, san}` steps after `node`, and return the game that holds them and their last node.
   *
   * Moves that are `played` become the main line. Others are analysis: they follow any line that has them already.
   * A loaded game keeps its own main line and result, so moves that would change those go into a copy of it.
   */
  record(node, steps, played) {
    if (this.loaded && (played || (this.result && node === this.main))) {
      const copy = this.copyTo(node);
      return copy.record(copy.main, steps, played);
    }
    for (const step of steps) {
      const isSame = ({ move, by, comment }) => move === step.move && (!played || (by === step.by && comment === step.comment));
      const known = this.nodes[node].children.filter((child) => isSame(this.nodes[child]));
      node = known.find((child) => this.leadsTo(child, this.main)) ?? known[0] ?? this.add(node, step);
    }
    if (played) this.main = this.endOf(node);
    return { game: this, node };
  }
}
