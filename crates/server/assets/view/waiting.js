// The calls and questions that wait for a person.

import { action, alertLine, attempt, settle } from "taskloom/view/actions.js";
import { h, keyedList } from "taskloom/view/dom.js";
import { count, preview, sign } from "taskloom/view/format.js";

/** The rest come up as these are answered. */
const MAX_SHOWN = 20;

/** @param {string} task */
const asker = (task) => h("button", { class: "chip", "data-task": task }, sign(), task);

/** @param {string} label @param {(HTMLElement | false)[]} children */
const waitingCard = (label, ...children) =>
  h("section", { class: "card approval", "data-status": "waiting", "aria-label": label, tabindex: "-1" }, ...children);

/** @param {Approval} approval @param {Controls} controls */
function decisionForm(approval, { decide }) {
  const alert = alertLine();
  const reason = h("input", { placeholder: "Reason for denying (the model is told)", "aria-label": "Reason for denying" });
  // Deny is the submit button, so that Enter after a reason never approves.
  return h(
    "form",
    { submit: attempt(alert, () => decide(approval, "deny", reason.value)) },
    action("Approve", alert, () => decide(approval, "approve", ""), "primary"),
    reason,
    h("button", { class: "action" }, "Deny"),
    alert,
  );
}

/** @param {Approval} approval @param {Controls | undefined} controls */
function approvalCard(approval, controls) {
  return waitingCard(
    `Approval for ${approval.task}`,
    h("h2", {}, asker(approval.task), " asks to run ", h("code", {}, approval.tool)),
    approval.outcome_unknown &&
      h("p", { class: "notice", "data-status": "failed" }, "This call was started before and may have taken effect. Approving runs it again."),
    ...(approval.losses ?? []).map((loss) => h("p", { class: "notice", "data-status": "failed" }, loss)),
    preview(approval.preview),
    controls ? decisionForm(approval, controls) : h("p", { class: "note" }, `Answer with taskloom approve or deny, and the id ${approval.id}.`),
  );
}

/** @param {Question} question @param {Controls} controls */
function answerForm(question, { answer }) {
  const alert = alertLine();
  const text = h("input", { required: "", placeholder: "Your answer", "aria-label": "Your answer", dir: "auto" });
  return h(
    "form",
    { submit: attempt(alert, () => answer(question, text.value)) },
    ...question.options.map((option) => action(option, alert, () => answer(question, option), "option")),
    text,
    h("button", { class: "action primary" }, "Answer"),
    alert,
  );
}

/** @param {Question} question @param {Controls | undefined} controls */
function questionCard(question, controls) {
  const choices = question.options.length > 0 ? `Choices: ${question.options.join("; ")}. ` : "";
  return waitingCard(
    `Question from ${question.task}`,
    h("h2", {}, asker(question.task), " asks"),
    h("p", { class: "question", dir: "auto" }, question.question),
    controls ? answerForm(question, controls) : h("p", { class: "note" }, `${choices}Answer with taskloom answer, and the id ${question.id}.`),
  );
}

/** @param {Host} host @param {HTMLElement} home What takes the focus when the last card has gone. */
export function waitingView({ controls }, home) {
  const cards = h("div", { class: "stack" });
  const more = h("p", { class: "note" });
  const element = h("div", { class: "stack" }, cards, more);
  /** @param {Approval | Question} it */
  const cardFor = (it) => ("tool" in it ? approvalCard(it, controls) : questionCard(it, controls));
  const show = keyedList(cards, (it) => it.id + ("tool" in it ? it.preview : ""), cardFor);
  /** @type {HTMLElement[]} */
  let shown = [];

  /** @param {RunReport} report */
  function update({ questions, approvals }) {
    const all = [...questions, ...approvals];
    const hadFocus = cards.contains(document.activeElement);
    const before = shown;
    shown = show(all.slice(0, MAX_SHOWN));
    element.hidden = all.length === 0;
    more.textContent = all.length > MAX_SHOWN ? `${count(all.length - MAX_SHOWN)} more wait.` : "";
    if (before.some((card, place) => shown[place] !== card)) settle(cards);
    // The card and not its button, so that a held key approves nothing more.
    if (hadFocus && !cards.contains(document.activeElement)) (shown[0] ?? home).focus();
  }
  return { element, update };
}
