// The shapes of the arrows on the board, in units of one square.

import { svg } from "./dom.js";
import { endsOf } from "./squares.js";

/** SVG elements for `{move, kind, weight, label}` arrows. A weight is from 0 to 1, and `place` locates a square. */
export function arrowShapes(arrows, place) {
  const shapes = [], labels = [], labelled = new Map();
  for (const { move, kind, weight, label } of arrows) {
    const [from, to] = endsOf(move);
    const [[x, y], [toX, toY]] = [from, to].map((square) => place(square).map((at) => at + 0.5));
    const length = Math.hypot(toX - x, toY - y), angle = Math.atan2(toY - y, toX - x);
    const shaft = 0.02 + 0.08 * weight, head = 0.08 + 1.6 * shaft, neck = length - 0.1 - 1.4 * head;
    const half = [[0.25, shaft], [neck, shaft], [neck, head], [length - 0.1, 0]];
    const points = [...half, ...half.map(([along, across]) => [along, -across]).reverse()].join(" ");
    const transform = `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;
    shapes.push(svg("polygon", { class: kind, "data-move": move, points, transform, opacity: 0.5 + 0.35 * weight }));
    if (!label) continue;
    labelled.set(to, (labelled.get(to) ?? 0) + 1);
    const beyondTip = (toY > y ? 1 : -1) * (0.6 - 0.24 * labelled.get(to));
    const spot = `translate(${toX} ${toY + beyondTip}) scale(0.01)`;
    const plate = svg("rect", { x: -5.5 * label.length - 4, y: -11, width: 11 * label.length + 8, height: 22, rx: 11 });
    labels.push(svg("g", { transform: spot }, plate, svg("text", { y: 5.5 }, label)));
  }
  return [...shapes, ...labels];
}
