// The Analyse view's table: each move's probability, its count in the training data and Stockfish's score.

import { byId, html, percent, refill, whole } from "./dom.js";
import { HUMAN } from "./game.js";
import { session } from "./session.js";

const ROWS = 8; // panels.css gives the table this height
// Lichess's marks for bad moves, by how much winning probability the move loses.
const MARKS = [[0.15, "??", "blunder"], [0.1, "?", "mistake"], [0.05, "?!", "inaccuracy"]];

const meter = (share, kind, text) => html("td", { class: `meter ${kind}`, style: { "--share": share } }, text);
const badge = (kind, text, title = "") => html("span", { class: `badge ${kind}`, title }, text);

function scoreCell(move, lines = []) {
  const line = lines.find(({ uci }) => uci === move);
  if (!line) return html("td");
  const [, mark, title] = MARKS.find(([loss]) => line.loss >= loss) ?? [];
  return html("td", {}, line.score, " ", mark ? badge("bad", mark, title) : line === lines[0] ? badge("good", "best") : "");
}

/** Fill the table from the server's two answers. Without `all`, it keeps the likeliest moves and the notable ones. */
export function drawCandidates({ moves = [], counts = {} }, verdict, all) {
  const { game, next, position } = session, played = game.nodes[next]?.move;
  const commonest = Object.entries(counts.moves ?? {}).sort((one, other) => other[1] - one[1])[0]?.[0];
  const notable = [played, verdict.moves?.[0].uci, commonest].filter(Boolean);
  const shown = new Set([...new Set([...notable, ...moves.map(([move]) => move)])].slice(0, all ? Infinity : ROWS));

  const row = ([move, probability]) => {
    const times = counts.moves?.[move] ?? 0;
    const button = html("button", { "data-key": move, onclick: () => session.move([move], HUMAN) }, position.legal[move]);
    const share = times ? [percent(times / counts.seen), " ", html("small", {}, `(${whole(times)})`)] : [counts.moves ? "never" : "–"];
    return html(
      "tr",
      {},
      html("td", {}, button, move === played ? badge("played", "played") : ""),
      meter(probability, "model", percent(probability)),
      meter(times / (counts.seen || 1), "data", html("span", {}, ...share)),
      scoreCell(move, verdict.moves),
    );
  };
  refill(byId("candidates"), moves.filter(([move]) => shown.has(move)).map(row));
}
