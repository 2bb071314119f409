// What the Analyse and Attention views share: the model that they inspect, and how they ask about the position.

import { follower, report } from "./api.js";
import { session } from "./session.js";
import { Settings } from "./settings.js";

export const inspected = new Settings("inspected");
inspected.onChange = () => session.redraw();

/** The position on the board and the inspected model, with `more`, as a question. Null if a setting is wrong. */
export function modelQuestion(more = {}) {
  const settings = inspected.read();
  return settings && { ...session.line, ...settings, ...more };
}

/** A `follower` that reports a failure, with an offer to ask everything again, before it passes it to `show`. */
export function inquirer(name, question, show, options) {
  let dropFailure = () => {};
  const answered = (answer) => {
    dropFailure();
    if (answer.error) dropFailure = report(answer, () => session.redraw());
    show(answer);
  };
  return follower(name, question, answered, options);
}
