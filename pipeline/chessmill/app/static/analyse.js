// The Analyse view: the model's move probabilities, beside the counts in its training data and Stockfish's scores.

import { follower } from "./api.js";
import { board } from "./board.js";
import { byId, html, percent, refill, whole } from "./dom.js";
import { game } from "./game.js";
import { settings } from "./settings.js";

const ROWS = 7, ARROWS = 4, LEAST_FOR_ARROW = 0.02, RETRY_MILLISECONDS = 1000;
// Lichess's marks for bad moves, by how much winning probability the move loses.
const MARKS = [[0.15, "??", "blunder"], [0.1, "?", "mistake"], [0.05, "?!", "inaccuracy"]];

export const inspected = settings("inspected", game.refresh);
let analysis = {}, verdict = {}, timer;

const ready = () => analyse.active && game.position;
const askModel = follower("analysis", () => (ready() ? { ...game.line, ...inspected() } : null), (answer) => {
  analysis = answer;
  clearTimeout(timer);
  if (answer.counts?.pending) timer = setTimeout(askModel, RETRY_MILLISECONDS);
  draw();
});
const askEngine = follower("verdict", () => (ready() ? game.line : null), (answer) => {
  verdict = answer;
  draw();
});
byId("all").onchange = () => ready() && draw();

const meter = (share, kind, text) => html("td", { class: `meter ${kind}`, style: { "--share": share } }, text);

function scoreCell(line) {
  if (!line) return html("td");
  const [, mark, title] = MARKS.find(([loss]) => line.loss >= loss) ?? [];
  if (mark) return html("td", {}, line.score, " ", html("span", { class: "badge bad", title }, mark));
  return html("td", {}, line.score, " ", line === verdict.moves[0] ? html("span", { class: "badge good" }, "best") : "");
}

function row([move, probability]) {
  const { seen, moves } = analysis.counts, times = moves?.[move] ?? 0;
  return html(
    "tr",
    {},
    html("td", {}, html("button", { "data-key": move, onclick: () => game.play(move) }, game.position.legal[move])),
    meter(probability, "model", percent(probability)),
    meter(times / (seen || 1), "data", times ? `${percent(times / seen)} (${whole(times)})` : moves ? "never" : ""),
    scoreCell(verdict.moves?.find((line) => line.uci === move)),
  );
}

function countsText({ note = "", rows, seen, moves }) {
  if (rows === undefined) return note;
  if (!seen) return `Unseen: this position is not among the model's ${whole(rows)} training positions.`;
  const unplayed = seen - Object.values(moves).reduce((sum, times) => sum + times, 0);
  const rest = unplayed ? `, ${whole(unplayed)} with no played move` : "";
  return `Seen ${seen > 1 ? `${whole(seen)} times` : "once"} among the model's ${whole(rows)} training positions${rest}.`;
}

function gauge(id, value, text) {
  byId(id).textContent = text;
  byId(`${id}-bar`).parentElement.classList.toggle("unknown", typeof value !== "number");
  if (typeof value === "number") byId(`${id}-bar`).style.width = percent((value + 1) / 2);
}

function draw() {
  const moves = analysis.moves ?? [], best = verdict.moves?.[0], { value, counts = {} } = analysis;
  const commonest = Object.entries(counts.moves ?? {}).sort((one, other) => other[1] - one[1])[0]?.[0];
  const wanted = ([move], index) => byId("all").checked || index < ROWS || move === best?.uci || move === commonest;
  refill(byId("candidates"), moves.filter(wanted).map(row));
  byId("counts").textContent = countsText(counts) + (counts.has_base ? " Those of its base model are not counted." : "");
  byId("analysis-error").textContent = analysis.error ?? "";

  const forWhite = (value) => `${percent((value + 1) / 2, 0)} for White`;
  gauge("value", value, value === undefined ? "…" : value === null ? "It has none" : forWhite(value));
  const excuse = verdict.note ?? verdict.error ?? "";
  gauge("verdict", verdict.value, best ? `${best.score}, ${game.position.legal[best.uci]}` : excuse ? "None" : "…");
  byId("engine").textContent = best ? `${verdict.engine}, depth ${verdict.depth}` : "Stockfish";
  byId("verdict-note").textContent = excuse;

  const likely = moves.slice(0, ARROWS).filter(([, probability]) => probability >= LEAST_FOR_ARROW);
  const arrows = likely.map(([move, probability]) => {
    const label = `${game.position.legal[move]} ${percent(probability, 0)}`;
    return { move, kind: "model", weight: probability / likely[0][1], label };
  });
  board.arrows([...arrows, ...(best ? [{ move: best.uci, kind: "engine", weight: 0 }] : [])]);
}

export const analyse = {
  update() {
    analysis = verdict = {};
    draw();
    askModel();
    askEngine();
  },
  canMove: () => true,
};
