// Draws the board: its pieces, marks, arrows and shading. It knows no chess rules. hand.js moves the pieces.

import { arrowShapes } from "./arrows.js";
import { byId, html, percent, svg } from "./dom.js";
import { endsOf, nameOf, picture, PIECE_NAMES } from "./squares.js";
import { recall, remember } from "./tab.js";

const SLIDE_MILLISECONDS = 140;

const squareButton = (square) =>
  html("button", { class: (square + (square >> 3)) % 2 ? "light" : "dark", "data-square": nameOf(square), tabindex: -1 });

class Board {
  flipped = false;
  root = byId("board");
  /** Each square's button, a1 first. */
  buttons = Array.from({ length: 64 }, (_, square) => squareButton(square));

  #overlay = svg("svg", { viewBox: "0 0 8 8", "aria-hidden": true });
  #pieces = {};
  #arrows = [];

  constructor() {
    this.orient(recall("flipped") ?? false);
  }

  /** A square's column and row on the screen. */
  place(square) {
    const index = square ^ (this.flipped ? 7 : 56);
    return [index % 8, index >> 3];
  }

  /** The square in a column and row of the screen, or null off the board. */
  squareAt(x, y) {
    return x >= 0 && x < 8 && y >= 0 && y < 8 ? (x + 8 * y) ^ (this.flipped ? 7 : 56) : null;
  }

  orient(flipped) {
    this.flipped = flipped;
    remember("flipped", flipped);
    const buttons = this.buttons.map((_, index) => this.buttons[this.squareAt(index % 8, index >> 3)]);
    buttons.forEach((button, index) => {
      button.dataset.file = index >= 56 ? button.dataset.square[0] : "";
      button.dataset.rank = index % 8 ? "" : button.dataset.square[1];
    });
    this.root.replaceChildren(...buttons, this.#overlay);
    this.arrows(this.#arrows);
  }

  /** Draw a position, and clear the arrows and shading. */
  show({ pieces, check }, lastMove) {
    const before = this.#pieces, carried = this.root.querySelector(".carried");
    const [from, to] = lastMove ? endsOf(lastMove) : [];
    this.#pieces = pieces;
    this.buttons.forEach((button, square) => {
      const piece = pieces[square];
      if (piece !== before[square]) button.replaceChildren(...(piece ? [picture(piece)] : []));
      const what = piece ? `${piece < "a" ? "white" : "black"} ${PIECE_NAMES[piece.toLowerCase()]}` : "empty";
      button.ariaLabel = `${nameOf(square)}, ${what}`;
    });
    if (before[from] && !pieces[from] && !carried) this.#slide(from, to);
    this.mark("last", [from, to]);
    this.mark("check", [check]);
    this.arrows([]);
    this.heat(null);
  }

  #slide(from, to) {
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    const translate = this.place(from).map((at, axis) => `${100 * (at - this.place(to)[axis])}%`).join(" ");
    this.buttons[to].firstChild?.animate([{ translate, zIndex: 2 }, { translate: "0 0", zIndex: 2 }], SLIDE_MILLISECONDS);
  }

  /** Give the class `name` to these squares, and to no others. */
  mark(name, squares) {
    this.buttons.forEach((button, square) => button.classList.toggle(name, squares.includes(square)));
  }

  /** Shade the squares by 64 weights, a1 first, relative to the largest. Null clears the shading. */
  heat(weights, query = []) {
    const most = Math.max(...(weights ?? []), Number.MIN_VALUE);
    this.root.classList.toggle("heated", weights !== null);
    this.buttons.forEach((button, square) => {
      button.style.setProperty("--heat", weights ? weights[square] / most : 0);
      button.title = weights ? `${nameOf(square)}: ${percent(weights[square])}` : "";
    });
    this.mark("query", query);
    this.mark("pointed", []);
  }

  /** Draw arrows; see `arrowShapes`. */
  arrows(arrows) {
    this.#arrows = arrows;
    this.#overlay.replaceChildren(...arrowShapes(arrows, (square) => this.place(square)));
  }
}

export const board = new Board();
