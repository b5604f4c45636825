// Messages that stay in view, wherever the page is scrolled and whatever it replaces.

import { h } from "taskloom/view/dom.js";

export const messages = h("div", { class: "messages" });

/** Shows a failure until it is dismissed. @param {string} text */
export function notify(text) {
  const dismiss = h("button", { class: "close", "aria-label": "Dismiss", click: () => message.remove() }, "✕");
  const message = h("div", { class: "notice", "data-status": "failed", role: "alert" }, h("span", {}, text), dismiss);
  messages.append(message);
}
