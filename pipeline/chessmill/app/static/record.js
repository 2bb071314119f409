// The panel that shows the game's tags and moves, loads a FEN or PGN, and downloads the game as PGN.

import { ask } from "./api.js";
import { byId, html, offer, refill } from "./dom.js";
import { game } from "./game.js";

const playersOf = ({ white, black }) => (white || black ? `${white ?? "?"} – ${black ?? "?"}` : "Game");
let loaded = [];

function study(record) {
  if (!["#analyse", "#attention"].includes(location.hash)) location.hash = "analyse"; // otherwise a model would continue the game
  game.load(record);
}

byId("restore").onclick = () => {
  const { earlier } = game.state;
  if ("result" in earlier.tags) study(earlier);
  else game.load(earlier);
};
byId("games").onchange = ({ target }) => study(loaded[target.value]);

byId("load").onsubmit = async (event) => {
  event.preventDefault();
  event.submitter.textContent = "Reading…"; // slow on a machine's first use, while the PGN reader compiles
  const { games, problems, error } = await ask("load", event.target.elements.text.value);
  event.submitter.textContent = "Load";
  const leftOut = problems?.length ? `${problems.length} of the games left out: ${problems[0]}` : "";
  byId("load-error").textContent = error ?? leftOut;
  if (error) return;
  loaded = games;
  offer(byId("games"), games.map(({ tags }, index) => [index, `${index + 1} of ${games.length}: ${playersOf(tags)}`]), 0);
  byId("games").hidden = games.length < 2;
  study(games[0]);
};

byId("download").onclick = async () => {
  const { pgn, error = "" } = await ask("pgn", game.record);
  byId("load-error").textContent = error;
  if (error) return;
  const href = URL.createObjectURL(new Blob([pgn], { type: "application/x-chess-pgn" }));
  html("a", { href, download: "game.pgn" }).click();
  URL.revokeObjectURL(href);
};

export function drawRecord() {
  const { sans, first_ply: first, fen } = game.position, { tags } = game.record, list = byId("moves");
  const ratings = tags.white_elo && tags.black_elo && `${tags.white_elo} – ${tags.black_elo}`;
  const facts = "result" in tags ? [ratings, tags.event, tags.site, tags.date, tags.opening, tags.result] : [];
  byId("players").textContent = playersOf(tags);
  byId("tags").textContent = facts.filter((fact) => fact && fact !== "*").join(" · ");
  byId("restore").hidden = !game.state.earlier;
  byId("fen").value = fen;
  refill(list, sans.map((san, index) => {
    const ply = first + index, number = ply % 2 === 0 || index === 0 ? `${(ply >> 1) + 1}${ply % 2 ? "…" : "."} ` : "";
    const attributes = { tabindex: -1, "aria-current": index + 1 === game.ply, onclick: () => game.go(index + 1) };
    return html("button", attributes, html("span", {}, number), san);
  }));
  list.scrollTop = (list.children[game.ply - 1]?.offsetTop ?? 0) - list.clientHeight / 2;
}
