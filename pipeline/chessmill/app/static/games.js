// The list of games, with the buttons that start one, return to one and remove some.

import { about } from "./api.js";
import { choose } from "./dialog.js";
import { byId, offer, whole } from "./dom.js";
import { Game, UNKNOWN } from "./game.js";
import { library } from "./library.js";
import { session } from "./session.js";

const list = byId("games"), unlisted = new Option("A new game", "");
let listed = null; // the revision of the library that the list shows

const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function summary(game) {
  const { white, black } = game.players, moves = Math.ceil(game.path(game.main).length / 2);
  const players = white === UNKNOWN && black === UNKNOWN ? "" : `${white} – ${black}`;
  const start = game.start === about.start ? "" : game.start;
  return [game.result, moves && plural(moves, "move"), players, start].filter(Boolean).join(" · ");
}

function fillList() {
  const games = library.all;
  const options = games.map((game, index) => [game.id, `${index + 1} of ${games.length}: ${summary(game)}`]);
  offer(list, options);
  byId("remove").disabled = byId("download-all").disabled = !games.length;
  listed = library.revision;
}

export function drawGames() {
  const { game, earlier } = session;
  if (listed !== library.revision) fillList();
  if (library.get(game.id)) unlisted.remove();
  else list.append(unlisted);
  list.value = library.get(game.id)?.id ?? "";
  byId("restore").hidden = !earlier;
  byId("restore").textContent = `Back to the earlier ${earlier?.id === game.id ? "line" : "game"}`;
  byId("unsaved").textContent = library.unsaved
    ? `The browser's storage is full, so closing this tab would lose ${plural(library.unsaved, "game")}. Download or remove some.`
    : "";
}

list.onchange = async () => {
  if (list.value) await session.open(library.get(list.value));
  drawGames(); // if the game could not be opened, the list goes back to the one on the board
};
byId("restore").onclick = () => session.back();
library.addEventListener("change", drawGames);

byId("new").onclick = async () => {
  const choices = [[session.game.start, "This game's first position"], [about.start, "The usual start"]];
  const start = session.game.start === about.start ? about.start : await choose("Start a new game from", choices);
  if (start) session.open(new Game({ start }));
};

byId("remove").onclick = async () => {
  const { game } = session, others = library.all.filter(({ id }) => id !== game.id);
  const choices = [library.get(game.id) && ["this", "This game"], others.length && ["others", `${plural(others.length, "other game")}`]];
  const answer = choose("Remove from this browser for good", choices.filter(Boolean));
  byId("cancel").focus(); // so that a second Enter removes nothing
  const chosen = await answer;
  if (chosen === "others") library.remove(others);
  if (chosen === "this" && (await session.open(others.at(-1) ?? new Game({ start: about.start })))) library.remove([game]);
};
