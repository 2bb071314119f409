// Squares and pieces as the server gives them. A square is a number from 0 for a1 to 63 for h8.

import { html } from "./dom.js";

export const PIECE_NAMES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

export const nameOf = (square) => "abcdefgh"[square % 8] + ((square >> 3) + 1);
export const squareOf = (name) => name.charCodeAt(0) - 97 + 8 * (name[1] - 1);
/** The origin and the target of a move in UCI. */
export const endsOf = (move) => [squareOf(move), squareOf(move.slice(2))];

const pictures = Object.fromEntries(
  [..."PNBRQKpnbrqk"].map((piece) => [piece, html("img", { src: `pieces/${piece}.svg`, draggable: false })]),
);

/** A piece's picture. All twelve are fetched at the start, so the board needs no server to draw them. */
export const picture = (piece, alt = "") => Object.assign(pictures[piece].cloneNode(), { alt });
