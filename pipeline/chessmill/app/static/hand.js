// Turns clicks, drags and keys on the board into the moves that it is offered.

import { board } from "./board.js";
import { choosePromotion } from "./dialog.js";
import { endsOf, squareOf } from "./squares.js";

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAG_PIXELS = 4;

/** The square of the rook that a castling move takes along, so that a king may also be put down there. */
const rookOf = (move, san) => (san.startsWith("O-O") ? squareOf((move[2] === "g" ? "h" : "a") + move[3]) : null);

function squareUnder({ clientX, clientY }) {
  const { left, top, width } = board.root.getBoundingClientRect();
  return board.squareAt(Math.floor((8 * (clientX - left)) / width), Math.floor((8 * (clientY - top)) / width));
}

/** Put any piece that was dragged back on its square. */
function putBack() {
  for (const piece of board.root.querySelectorAll(".carried")) {
    piece.classList.remove("carried");
    piece.style.removeProperty("translate");
  }
}

class Hand {
  /** Called with a legal move in UCI. A dragged piece stays where it was dropped until the call's promise settles. */
  onMove = null;
  /** Called with a square that is clicked while no moves are offered. */
  onSquare = null;

  #legal = {};
  #turn = null;
  #selected = null;
  #drag = null;

  constructor() {
    const { root, buttons } = board;
    root.onpointerdown = (event) => this.#grab(event);
    root.onpointermove = (event) => this.#carry(event);
    root.onpointerup = root.onpointercancel = (event) => this.#drop(event);
    // Only the keyboard brings the focus to a square, so after a click the arrow keys still step through the game.
    root.onmousedown = (event) => {
      event.preventDefault();
      document.activeElement.blur();
    };
    buttons.forEach((button, square) => {
      button.onclick = (event) => event.detail === 0 && this.#pick(square); // by keyboard; a pointer has its own events
      button.onfocus = () => buttons.forEach((other) => (other.tabIndex = other === button ? 0 : -1));
      button.onkeydown = (event) => this.#moveFocus(event, square);
    });
    buttons[squareOf("e2")].tabIndex = 0;
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.#letGo());
  }

  /** Let the user make the `legal` moves of the side whose `turn` it is. Null offers none. */
  offer(position) {
    this.#legal = position?.legal ?? {};
    this.#turn = position?.turn;
    board.mark("movable", Object.keys(this.#legal).map(squareOf));
    this.#letGo();
  }

  #letGo() {
    this.#drag = null;
    this.#select(null);
    putBack();
  }

  #moveFocus(event, square) {
    if (!STEPS[event.key] || event.altKey) return;
    event.preventDefault();
    const [x, y] = board.place(square).map((at, axis) => at + STEPS[event.key][axis]);
    board.buttons[board.squareAt(x, y)]?.focus();
  }

  #movesFrom(square) {
    return Object.keys(this.#legal).filter((move) => squareOf(move) === square);
  }

  #select(square) {
    this.#selected = this.#movesFrom(square).length ? square : null;
    board.buttons.forEach((button, other) => (button.ariaPressed = other === this.#selected));
    board.mark("target", this.#movesFrom(square).map((move) => endsOf(move)[1]));
  }

  /** The selected piece's moves to a square. A promotion has four. */
  #movesTo(square) {
    const reaches = (move) => square !== null && [endsOf(move)[1], rookOf(move, this.#legal[move])].includes(square);
    return this.#movesFrom(this.#selected).filter(reaches);
  }

  async #make([move, ...others]) {
    const legal = this.#legal;
    this.#select(null);
    if (others.length) move = move.slice(0, 4) + (await choosePromotion(this.#turn));
    if (legal === this.#legal && legal[move]) await this.onMove(move);
    if (!this.#drag) putBack();
  }

  #pick(square) {
    const moves = this.#movesTo(square);
    if (!Object.keys(this.#legal).length) this.onSquare(square);
    else if (moves.length) this.#make(moves);
    else this.#select(square === this.#selected ? null : square);
  }

  #grab(event) {
    const square = squareUnder(event);
    if (event.button || !event.isPrimary || square === null) return;
    this.#drag = { square, x: event.clientX, y: event.clientY, moved: false };
    board.root.setPointerCapture(event.pointerId);
  }

  #carry(event) {
    const drag = this.#drag;
    if (!drag || !this.#movesFrom(drag.square).length) return;
    if (!drag.moved && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < DRAG_PIXELS) return;
    drag.moved = true;
    this.#select(drag.square);
    const button = board.buttons[drag.square], { left, top, width } = button.getBoundingClientRect();
    button.firstChild.classList.add("carried");
    button.firstChild.style.translate = `${event.clientX - left - width / 2}px ${event.clientY - top - width / 2}px`;
  }

  #drop(event) {
    const drag = this.#drag, square = event.type === "pointerup" ? squareUnder(event) : null;
    this.#drag = null;
    if (!drag) return;
    if (drag.moved && this.#movesTo(square).length) this.#make(this.#movesTo(square));
    else if (drag.moved) putBack();
    else if (square === drag.square) this.#pick(square);
  }
}

export const hand = new Hand();
