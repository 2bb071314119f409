// Sends requests to the server's JSON API.

/** Post a question and return its answer, or `{error}` with a sentence to show. A string is sent without JSON quoting. */
export async function ask(name, question = {}, signal) {
  const body = typeof question === "string" ? question : JSON.stringify(question);
  try {
    const response = await fetch(`api/${name}`, { method: "POST", body, signal });
    return response.status === 500 ? { error: "the server failed; its terminal says why" } : await response.json();
  } catch {
    return { error: "the server does not answer; is chessmill serve still running?" };
  }
}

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

export const about = await ask("about");
