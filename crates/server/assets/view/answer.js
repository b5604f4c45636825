// The answer, formatted or as it was written, and a way to follow it up.

import { alertLine, attempt, copyButton } from "taskloom/view/actions.js";
import { card, fill, h } from "taskloom/view/dom.js";

/** @param {Markup} markup @returns {HTMLElement | string} */
function rendered(markup) {
  if (typeof markup === "string") return markup;
  const element = h(markup.tag, markup.attributes);
  for (const child of markup.children) element.append(rendered(child));
  return element;
}

/** @param {Controls} controls @param {HTMLElement} alert */
function followUpForm({ followUp }, alert) {
  const goal = h("input", { required: "", placeholder: "Ask for more, building on this run", "aria-label": "Follow-up", dir: "auto" });
  return h("form", { class: "tools follow-up", submit: attempt(alert, () => followUp(goal.value)) }, goal, h("button", { class: "action" }, "Follow up"));
}

/** @param {Host} host */
export function answerView({ controls }) {
  const formatted = h("div", { class: "markdown", dir: "auto" });
  const raw = h("pre", { class: "raw", dir: "auto", hidden: "" });
  const alert = alertLine();
  const toggle = h("button", { class: "action", "aria-pressed": "false" }, "Raw");
  toggle.addEventListener("click", () => {
    [formatted.hidden, raw.hidden] = [raw.hidden, formatted.hidden];
    toggle.setAttribute("aria-pressed", String(!raw.hidden));
  });
  const tools = h("div", { class: "tools" }, copyButton(alert, () => raw.textContent), toggle);
  const element = card("Answer", tools, formatted, raw, controls && followUpForm(controls, alert), alert);

  /** @param {string | null} text @param {Markup | null} markup */
  function update(text, markup) {
    element.hidden = text === null;
    fill(raw, text, () => [text]);
    fill(formatted, markup, () => [markup && rendered(markup)]);
  }
  return { element, update };
}
