// The Analyse view: what the model and Stockfish make of the position.

import { board } from "./board.js";
import { drawCandidates } from "./candidates.js";
import { byId, percent, whole } from "./dom.js";
import { inquirer, modelQuestion } from "./inspection.js";
import { followLines } from "./lines.js";
import { session } from "./session.js";
import { keep } from "./tab.js";

const ARROWS = 4, LEAST_FOR_ARROW = 0.02, RECOUNT_MILLISECONDS = 1000;

const all = keep(byId("all"));
let analysis = {}, verdict = {}, timer;

const wanted = () => analyse.active && !session.ending;
const askModel = inquirer("analysis", () => (wanted() ? modelQuestion() : null), (answer) => {
  analysis = answer;
  clearTimeout(timer);
  if (answer.counts?.pending) timer = setTimeout(askModel, RECOUNT_MILLISECONDS);
  draw();
});
const askEngine = inquirer("verdict", () => (wanted() ? session.line : null), (answer) => {
  verdict = answer;
  draw();
});
const updateLines = followLines(wanted);
all.onchange = draw;

function countsText({ note = "", rows, seen, moves, has_base: hasBase }) {
  if (rows === undefined) return note;
  const base = hasBase ? " Those of its base model are not counted." : "";
  if (!seen) return `Unseen: this position is not among the model's ${whole(rows)} training positions.${base}`;
  const unplayed = seen - Object.values(moves).reduce((sum, times) => sum + times, 0);
  const rest = unplayed ? `, ${whole(unplayed)} with no played move` : "";
  return `Seen ${seen > 1 ? `${whole(seen)} times` : "once"} among the model's ${whole(rows)} training positions${rest}.${base}`;
}

function gauge(id, value, text) {
  byId(id).textContent = text;
  byId(`${id}-bar`).parentElement.classList.toggle("unknown", typeof value !== "number");
  if (typeof value === "number") byId(`${id}-bar`).style.width = percent((value + 1) / 2);
}

function valueText({ value, error }) {
  if (value === undefined) return error ? "No answer" : "…";
  return value === null ? "It has none" : `${percent((value + 1) / 2, 0)} for White`;
}

function drawArrows(moves, best) {
  const likely = moves.slice(0, ARROWS).filter(([, probability]) => probability >= LEAST_FOR_ARROW);
  const arrows = likely.map(([move, probability]) => {
    const label = `${session.position.legal[move]} ${percent(probability, 0)}`;
    return { move, kind: "model", weight: probability / likely[0][1], label };
  });
  board.arrows([...arrows, ...(best ? [{ move: best.uci, kind: "engine", weight: 0 }] : [])]);
}

function draw() {
  const best = verdict.moves?.[0], unanswered = verdict.note || verdict.error ? "No answer" : "…";
  drawCandidates(analysis, verdict, all.checked);
  drawArrows(analysis.moves ?? [], best);
  gauge("value", analysis.value, valueText(analysis));
  gauge("verdict", verdict.value, best ? `${best.score}, ${session.position.legal[best.uci]}` : unanswered);
  byId("engine").textContent = best ? `${verdict.engine}, depth ${verdict.depth}` : "Stockfish";
  // The old notes stay until there are new ones, so that the page below does not jump at every step.
  if (analysis.counts) byId("counts").textContent = countsText(analysis.counts);
  if (best || verdict.note) byId("verdict-note").textContent = verdict.note ?? "";
}

export const analyse = {
  update() {
    analysis = verdict = {};
    byId("analysis").hidden = session.ending !== null;
    byId("finished").textContent = session.ending ? `${session.ending}. Step back to analyse the game.` : "";
    draw();
    askModel();
    askEngine();
    updateLines();
  },
};
