// Moves the games that an earlier release of this page kept in the tab's storage into the library.

import { ask } from "./api.js";
import { board } from "./board.js";
import { Game, UNKNOWN } from "./game.js";
import { library } from "./library.js";
import { recall, remember } from "./tab.js";

async function adopt({ start, moves, tags }) {
  // That release could store a last move that was not legal.
  while (moves.length && (await ask("position", { start, moves })).refused) moves.pop();
  const game = new Game({ start, tags }, "result" in tags);
  for (const move of moves) {
    const node = game.add(game.main, { move });
    game.nodes[node].by = tags[game.moverOf(node)] ?? UNKNOWN;
  }
  library.save(game);
  return game;
}

export async function adoptReleasedGames() {
  const { record, ply, earlier } = recall("game-1") ?? {};
  if (!record) return;
  const before = earlier && (await adopt(earlier)), { id, main } = await adopt(record);
  remember("place", { id, node: Math.min(ply, main), trail: before ? [{ id: before.id, node: before.main }] : [] });
  board.orient(sessionStorage.getItem("chessmill-side") === "black");
  if (!library.unsaved) remember("game-1", null);
}
