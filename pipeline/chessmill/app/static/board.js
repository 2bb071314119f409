// The interactive board. It knows no chess rules: it draws a position and lets the user make the moves it is given.

import { byId, html, svg } from "./dom.js";

const NAMES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAG_PIXELS = 4;

export const nameOf = (square) => "abcdefgh"[square % 8] + ((square >> 3) + 1);
const squareOf = (name) => name.charCodeAt(0) - 97 + 8 * (name[1] - 1);
const endsOf = (move) => [squareOf(move), squareOf(move.slice(2))];
const picture = (piece, alt = "") => html("img", { src: `pieces/${piece}.svg`, alt, draggable: false });

function choosePromotion(white) {
  const dialog = byId("promotion");
  const choice = (kind) => html("button", { value: kind }, picture(white ? kind.toUpperCase() : kind, NAMES[kind]));
  dialog.firstElementChild.replaceChildren(...[..."qrbn"].map(choice), html("button", { value: "" }, "Cancel"));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

class Board {
  flipped = false;
  /** Called with a legal move in UCI. */
  onMove = null;
  /** Called with a square that is clicked while no moves are offered. */
  onSquare = null;

  #root = byId("board");
  #squares = Array.from({ length: 64 }, (_, square) => this.#button(square));
  #overlay = svg("svg", { viewBox: "0 0 8 8", "aria-hidden": true });
  #position = { pieces: {} };
  #moves = [];
  #arrows = [];
  #selected = null;
  #drag = null;

  constructor() {
    this.#root.onpointerdown = (event) => this.#grab(event);
    this.#root.onpointermove = (event) => this.#carry(event);
    this.#root.onpointerup = this.#root.onpointercancel = (event) => this.#drop(event);
    this.#squares[squareOf("e2")].tabIndex = 0;
    this.orient(false);
  }

  #button(square) {
    return html("button", {
      class: (square + (square >> 3)) % 2 ? "light" : "dark",
      "data-square": nameOf(square),
      tabindex: -1,
      onclick: (event) => event.detail === 0 && this.#pick(square), // by keyboard; a pointer has its own events
      onfocus: () => this.#squares.forEach((button, other) => (button.tabIndex = other === square ? 0 : -1)),
      onkeydown: (event) => {
        if (!STEPS[event.key] || event.altKey) return;
        event.preventDefault();
        const [x, y] = this.place(square).map((at, axis) => at + STEPS[event.key][axis]);
        this.#squares[this.#squareAt(x, y)]?.focus();
      },
    });
  }

  /** A square's column and row on the screen. */
  place(square) {
    const index = square ^ (this.flipped ? 7 : 56);
    return [index % 8, index >> 3];
  }

  #squareAt(x, y) {
    return x >= 0 && x < 8 && y >= 0 && y < 8 ? (x + 8 * y) ^ (this.flipped ? 7 : 56) : null;
  }

  #under({ clientX, clientY }) {
    const { left, top, width } = this.#root.getBoundingClientRect();
    return this.#squareAt(Math.floor((8 * (clientX - left)) / width), Math.floor((8 * (clientY - top)) / width));
  }

  orient(flipped) {
    this.flipped = flipped;
    const buttons = this.#squares.map((_, index) => this.#squares[this.#squareAt(index % 8, index >> 3)]);
    buttons.forEach((button, index) => {
      button.dataset.file = index >= 56 ? button.dataset.square[0] : "";
      button.dataset.rank = index % 8 ? "" : button.dataset.square[1];
    });
    this.#root.replaceChildren(...buttons, this.#overlay);
    this.arrows(this.#arrows);
  }

  /** Draw a position, and clear the offered moves, arrows and shading. */
  show(position, lastMove) {
    const before = this.#position.pieces;
    const [from, to] = lastMove ? endsOf(lastMove) : [];
    const carried = this.#root.querySelector(".carried");
    this.#position = position;
    this.#squares.forEach((button, square) => {
      const piece = position.pieces[square];
      if (piece !== before[square] || button.contains(carried)) button.replaceChildren(...(piece ? [picture(piece)] : []));
      const what = piece ? `${piece < "a" ? "white" : "black"} ${NAMES[piece.toLowerCase()]}` : "empty";
      button.ariaLabel = `${nameOf(square)}, ${what}`;
    });
    if (before[from] && !position.pieces[from] && !carried) this.#slide(from, to);
    this.mark("last", [from, to]);
    this.mark("check", [position.check]);
    this.offer([]);
    this.arrows([]);
    this.heat(null);
  }

  #slide(from, to) {
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    const translate = this.place(from).map((at, axis) => `${100 * (at - this.place(to)[axis])}%`).join(" ");
    this.#squares[to].firstChild?.animate([{ translate, zIndex: 2 }, { translate: "0 0", zIndex: 2 }], 140);
  }

  mark(name, squares) {
    this.#squares.forEach((button, square) => button.classList.toggle(name, squares.includes(square)));
  }

  /** Let the user make these UCI moves. */
  offer(moves) {
    this.#moves = moves;
    this.mark("movable", moves.map(squareOf));
    this.#select(null);
  }

  /** Shade the squares by 64 weights, a1 first, relative to the largest. Null clears the shading. */
  heat(weights, query = []) {
    const most = Math.max(...(weights ?? []), Number.MIN_VALUE);
    this.#root.classList.toggle("heated", weights !== null);
    this.#squares.forEach((button, square) => {
      button.style.setProperty("--heat", weights ? weights[square] / most : 0);
      button.title = weights ? `${nameOf(square)}: ${(100 * weights[square]).toFixed(1)}%` : "";
    });
    this.mark("query", query);
    this.mark("pointed", []);
  }

  /** Draw `{move, kind, weight, label}` arrows; a weight is from 0 to 1. */
  arrows(arrows) {
    this.#arrows = arrows;
    const shapes = [], labels = [], labelled = new Map();
    for (const { move, kind, weight, label } of arrows) {
      const [from, to] = endsOf(move);
      const [[x, y], [toX, toY]] = [from, to].map((square) => this.place(square).map((at) => at + 0.5));
      const length = Math.hypot(toX - x, toY - y), angle = Math.atan2(toY - y, toX - x);
      const shaft = 0.02 + 0.08 * weight, head = 0.08 + 1.6 * shaft, neck = length - 0.1 - 1.4 * head;
      const half = [[0.25, shaft], [neck, shaft], [neck, head], [length - 0.1, 0]];
      const points = [...half, ...half.map(([along, across]) => [along, -across]).reverse()].join(" ");
      const transform = `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;
      shapes.push(svg("polygon", { class: kind, "data-move": move, points, transform, opacity: 0.5 + 0.35 * weight }));
      if (!label) continue;
      labelled.set(to, (labelled.get(to) ?? 0) + 1);
      const beyondTip = (toY > y ? 1 : -1) * (0.6 - 0.24 * labelled.get(to));
      const spot = `translate(${toX} ${toY + beyondTip}) scale(0.01)`;
      const plate = svg("rect", { x: -5.5 * label.length - 4, y: -11, width: 11 * label.length + 8, height: 22, rx: 11 });
      labels.push(svg("g", { transform: spot }, plate, svg("text", { y: 5.5 }, label)));
    }
    this.#overlay.replaceChildren(...shapes, ...labels);
  }

  #movesFrom(square) {
    return this.#moves.filter((move) => squareOf(move) === square);
  }

  #select(square) {
    this.#selected = this.#movesFrom(square).length ? square : null;
    this.mark("selected", [this.#selected]);
    this.mark("target", this.#movesFrom(square).map((move) => endsOf(move)[1]));
  }

  /** Make the selected piece's move to a square, if it has one. */
  #moveTo(square) {
    const moves = this.#movesFrom(this.#selected).filter((move) => endsOf(move)[1] === square);
    const position = this.#position;
    if (moves.length === 1) this.onMove(moves[0]);
    if (moves.length > 1) {
      choosePromotion(position.turn === "white").then((kind) => {
        if (kind && position.fen === this.#position.fen) this.onMove(moves[0].slice(0, 4) + kind);
      });
    }
    if (moves.length) this.#select(null);
    return moves.length;
  }

  #pick(square) {
    if (!this.#moves.length) this.onSquare(square);
    else if (!this.#moveTo(square)) this.#select(square === this.#selected ? null : square);
  }

  #grab(event) {
    const square = this.#under(event);
    if (event.button || !event.isPrimary || square === null) return;
    this.#drag = { square, x: event.clientX, y: event.clientY, moved: false };
    this.#root.setPointerCapture(event.pointerId);
  }

  #carry(event) {
    const drag = this.#drag;
    if (!drag || !this.#movesFrom(drag.square).length) return;
    if (!drag.moved && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < DRAG_PIXELS) return;
    drag.moved = true;
    this.#select(drag.square);
    const button = this.#squares[drag.square], { left, top, width } = button.getBoundingClientRect();
    button.firstChild.classList.add("carried");
    button.firstChild.style.translate = `${event.clientX - left - width / 2}px ${event.clientY - top - width / 2}px`;
  }

  #drop(event) {
    const drag = this.#drag, square = event.type === "pointerup" ? this.#under(event) : null;
    this.#drag = null;
    if (drag && !drag.moved && square === drag.square) this.#pick(square);
    // A piece that made its move stays where it was dropped until the new position is shown.
    if (drag?.moved && this.#moveTo(square) !== 1) {
      const piece = this.#squares[drag.square].firstChild;
      piece?.classList.remove("carried");
      piece?.style.removeProperty("translate");
    }
  }
}

export const board = new Board();
