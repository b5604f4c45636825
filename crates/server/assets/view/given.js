// What a person answered, and a way to answer otherwise.

import { alertLine, attempt } from "taskloom/view/actions.js";
import { card, h, keyedList } from "taskloom/view/dom.js";

/** A rerun keeps the plan, so the planner hears of its new answer as a change. @param {GivenAnswer} given @param {string} answer @returns {Wish} */
function wishFor({ id, task, question }, answer) {
  const answers = { [id]: answer };
  return task === "@planner" ? { answers, change: `The answer to "${question}" is now: ${answer}` } : { answers };
}

/** @param {GivenAnswer} given @param {Controls} controls */
function changeForm(given, { proposeRerun }) {
  const alert = alertLine();
  const choices = h("datalist", { id: `choices-${given.id}` }, ...given.options.map((value) => h("option", { value })));
  const text = h("input", { required: "", list: choices.id, placeholder: "Another answer", "aria-label": "Another answer", dir: "auto" });
  const submit = attempt(alert, () => proposeRerun(wishFor(given, text.value.trim())));
  return h("form", { class: "tools", submit }, text, choices, h("button", { class: "action" }, "Change the answer"), alert);
}

/** @param {Host} host */
export function givenView({ controls }) {
  const list = h("div", { class: "stack inset given" });
  const element = card("Your answers", null, list);
  /** @param {GivenAnswer} given */
  const entry = (given) => h("div", {}, h("p", { dir: "auto" }, given.question, " ", h("b", {}, given.answer)), controls && changeForm(given, controls));
  const show = keyedList(list, ({ id }) => id, entry);

  /** @param {RunStatus} status @param {GivenAnswer[]} answers */
  function update(status, answers) {
    element.hidden = answers.length === 0 || status === "running";
    show(answers);
  }
  return { element, update };
}
