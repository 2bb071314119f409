// Sends requests to the server's JSON API.

import { notify } from "./notice.js";

/**
 * Post a question and return its answer. A string is sent without JSON quoting. A failure gives `{error}` with a
 * sentence to show, and also `refused` if the fault is in the question, so that asking again cannot help.
 */
export async function ask(name, question = {}, signal) {
  const body = typeof question === "string" ? question : JSON.stringify(question);
  try {
    const response = await fetch(`api/${name}`, { method: "POST", body, signal });
    if (response.status === 500) return { error: "the server failed; its terminal says why" };
    const answer = await response.json();
    return response.ok ? answer : { ...answer, refused: response.status < 500 };
  } catch {
    return { error: "the server does not answer. Check that chessmill serve is running, then retry" };
  }
}

/** Tell the user about a failed answer, and offer to `retry` if that can help. Returns what `notify` does. */
export const report = ({ error, refused }, retry) => notify(error, { retry: refused ? undefined : retry });

/**
 * Return a function that posts `question()` and passes the answer to `show`. Only one request is under way at a time,
 * and its answer is dropped if the question has changed meanwhile. If the question is null, nothing is posted.
 * With `cancels`, an outdated request is aborted instead of awaited, which makes the server stop working on it.
 */
export function follower(name, question, show, { cancels = false } = {}) {
  let request = null, asked;
  return async () => {
    if (request) {
      if (cancels && JSON.stringify(question()) !== asked) request.abort();
      return;
    }
    let answer, now;
    asked = undefined;
    while ((now = JSON.stringify(question())) !== "null" && now !== asked) {
      request = new AbortController();
      answer = await ask(name, (asked = now), request.signal);
      if (request.signal.aborted) asked = undefined;
    }
    request = null;
    if (now === asked) show(answer);
  };
}

async function askUntilAnswered(name) {
  const answer = await ask(name);
  if (!answer.error) return answer;
  await new Promise((retry) => notify(answer.error, { retry }));
  return askUntilAnswered(name);
}

/** The server's models, searches and limits, and the usual start position. */
export const about = await askUntilAnswered("about");
