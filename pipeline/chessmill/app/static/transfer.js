// Loads a pasted FEN or PGN into the library, and downloads games as PGN.

import { ask, report } from "./api.js";
import { byId, html } from "./dom.js";
import { freshTags, Game } from "./game.js";
import { library } from "./library.js";
import { notify } from "./notice.js";
import { session } from "./session.js";

const { text: field, submit: button } = byId("load").elements;
let dropComplaint = () => {};

function gameOf(tree) {
  const isPgn = "result" in tree.tags;
  return new Game(isPgn ? tree : { ...tree, tags: freshTags() }, isPgn);
}

function leftOut(problems, omissions) {
  const games = problems.length ? [`${problems.length} of the games left out: ${problems[0]}`] : [];
  const more = omissions.length > 1 ? ` (and ${omissions.length - 1} more like it)` : "";
  return [...games, ...(omissions.length ? [omissions[0] + more] : [])].join("; ");
}

async function load() {
  button.disabled = true;
  button.textContent = "Reading…"; // slow on a machine's first use, while the PGN reader compiles
  const answer = await ask("load", field.value);
  button.disabled = false;
  button.textContent = "Load";
  if (answer.error) {
    dropComplaint = report({ ...answer, error: `Nothing was loaded: ${answer.error}` }, load);
    return;
  }
  const games = answer.trees.map(gameOf), note = leftOut(answer.problems, answer.omissions);
  for (const game of games) library.save(game);
  if (!note) field.value = ""; // otherwise the user may want to mend the text
  if (!(await session.open(games[0]))) return;
  scrollTo(0, 0);
  if (note) notify(note, { kind: "note" });
}

async function download(games, fileName) {
  const texts = [];
  let dropProgress = () => {};
  for (const { tree } of games) {
    if (texts.length) dropProgress = notify(`Writing game ${texts.length + 1} of ${games.length}`, { kind: "note" });
    const answer = await ask("export", { tree });
    if (answer.error) return report(answer, () => download(games, fileName));
    texts.push(answer.pgn);
  }
  dropProgress();
  const href = URL.createObjectURL(new Blob(texts, { type: "application/x-chess-pgn" }));
  html("a", { href, download: fileName }).click();
  URL.revokeObjectURL(href);
}

field.oninput = () => dropComplaint();
byId("load").onsubmit = (event) => {
  event.preventDefault();
  load();
};
byId("download").onclick = () => download([session.game], "game.pgn");
byId("download-all").onclick = () => download(library.all, "games.pgn");
