// Every game that was played or loaded here. They live in localStorage, so they outlast the tab and all tabs list them.

import { Game } from "./game.js";

const PREFIX = "chessmill-tree-1:";
const games = new Map();
/** Each game's stored text, as this tab last read or wrote it. */
const texts = new WeakMap();
/** The games whose last change the browser had no room for. They stay in memory. */
const unsaved = new Set();
let made = 0, revision = 0;

/** A key that sorts after all earlier ones. Its random end tells it from a key that another tab makes at once. */
const newId = () => `${PREFIX}${Date.now()}-${`${made++}`.padStart(6, "0")}-${Math.random().toString(36).slice(2, 6)}`;

function read(id) {
  const text = localStorage.getItem(id);
  revision++;
  games.delete(id);
  if (text === null) return;
  const { tree, loaded } = JSON.parse(text), game = new Game(tree, loaded);
  game.id = id;
  games.set(id, game);
  texts.set(game, text);
}

class Library extends EventTarget {
  /** Counts the changes, so that a long list need not be drawn again at every step. */
  get revision() { return revision; }
  /** The games, oldest first. */
  get all() { return [...games.keys()].sort().map((id) => games.get(id)); }
  /** How many games would be lost if the tab were closed now. */
  get unsaved() { return unsaved.size; }

  get(id) { return games.get(id); }

  /** Store a game. If another tab has changed or removed it meanwhile, this tab's version becomes a game of its own. */
  save(game) {
    if (!game.id || localStorage.getItem(game.id) !== (texts.get(game) ?? null)) {
      if (game.id) read(game.id);
      game.id = newId();
      texts.delete(game);
    }
    revision++;
    games.set(game.id, game);
    const text = JSON.stringify({ tree: game.tree, loaded: game.loaded });
    try {
      localStorage.setItem(game.id, text);
      texts.set(game, text);
      unsaved.delete(game);
    } catch {
      unsaved.add(game);
    }
  }

  remove(removed) {
    revision++;
    for (const game of removed) {
      localStorage.removeItem(game.id);
      games.delete(game.id);
      unsaved.delete(game);
    }
    for (const game of [...unsaved]) this.save(game);
    this.dispatchEvent(new Event("change"));
  }
}

export const library = new Library();

for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) read(key);

window.addEventListener("storage", ({ key }) => {
  if (!key?.startsWith(PREFIX)) return;
  read(key);
  library.dispatchEvent(new Event("change"));
});
window.addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
