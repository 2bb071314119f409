// The page's one place for messages. It floats above the page, so it is in view wherever the page is scrolled to.

import { byId } from "./dom.js";

const box = byId("notice");
let current = null;

export function clearNotice() {
  current = null;
  box.hidden = true;
  byId("notice-text").textContent = "";
}

/**
 * Show a message in place of any other, with a Retry button if there is a `retry` function. `kind` is "error" or
 * "note". Returns a function that takes the message away, unless another has replaced it.
 */
export function notify(message, { retry, kind = "error" } = {}) {
  const shown = (current = {});
  box.className = kind;
  box.hidden = false;
  byId("notice-text").textContent = message[0].toUpperCase() + message.slice(1) + (/[.?]$/.test(message) ? "" : ".");
  byId("retry").hidden = !retry;
  byId("retry").onclick = () => {
    clearNotice();
    retry();
  };
  return () => shown === current && clearNotice();
}

byId("dismiss").onclick = clearNotice;
