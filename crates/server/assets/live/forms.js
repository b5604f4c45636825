// The forms for the token and for a new run. What is typed is kept until its run has started.

import { action, alertLine, attempt } from "taskloom/view/actions.js";
import { h, keyedList } from "taskloom/view/dom.js";
import { textOf } from "taskloom/view/format.js";
import { keepToken, kept, post, startRun } from "taskloom/live/api.js";
import { folderView } from "taskloom/live/folder.js";

export const UNSOUND_TOKEN = "That is not the token: a token has only ASCII letters, digits and signs, and no space.";

/** @param {string} error @param {() => void} done */
export function tokenForm(error, done) {
  const token = h("input", { type: "password", required: "", autocomplete: "off" });
  const alert = alertLine();
  alert.textContent = error;
  const submit = attempt(alert, async () => {
    if (!keepToken(token.value)) throw new Error(UNSOUND_TOKEN);
    done();
  });
  return h(
    "form",
    { class: "card form stack", submit },
    h("h1", {}, "taskloom"),
    h("label", {}, "Token", token),
    h("p", { class: "note" }, "It is your workspace's token, the value of TASKLOOM_TOKEN, or the one that taskloom serve printed."),
    alert,
    h("button", { class: "action primary" }, "Open"),
  );
}

/** As if the person had typed it. @param {HTMLInputElement | HTMLTextAreaElement} field @param {string} text */
function type(field, text) {
  field.value = text;
  field.dispatchEvent(new Event("input"));
}

/** How many items to try. A browser's own number field takes `3-5` for no number at all. */
function sampleField() {
  const field = kept("sample", h("input", { inputmode: "numeric", placeholder: "all", autocomplete: "off" }));
  function value() {
    const text = field.value.trim();
    if (/^[1-9]\d{0,8}$/.test(text)) return { sample: Number(text) };
    if (!text) return {};
    field.focus();
    throw new Error(`The items to try must be a whole number from 1, and "${text}" is none. Leave it empty to do all.`);
  }
  return { element: h("label", { class: "sample" }, "Items to try of each list", field), field, value };
}

/** @param {Question} question @param {(answer: string) => Promise<void>} answer */
function plannersQuestion({ question, options }, answer) {
  const alert = alertLine();
  const text = h("input", { required: "", placeholder: "Your answer", "aria-label": "Your answer", dir: "auto" });
  const choices = options.map((option) => action(option, alert, () => answer(option), "option"));
  const tools = h("div", { class: "tools" }, ...choices, text, h("button", { class: "action primary" }, "Answer"));
  return h("form", { class: "stack", submit: attempt(alert, () => answer(text.value)) }, h("p", { class: "question", dir: "auto" }, "The planner asks: ", question), tools, alert);
}

/** A field for each of a plan's inputs. One that is left empty takes its default. */
function inputFields() {
  const element = h("div", { class: "stack" });
  /** @param {[string, PlanInput]} entry */
  function field([name, { description, default: fallback }]) {
    const input = kept(`input-${name}`, h("input", { name, placeholder: textOf(fallback), ...(fallback === undefined ? { required: "" } : {}) }));
    return h("label", {}, name, description && h("small", {}, description), input);
  }
  const show = keyedList(element, (entry) => JSON.stringify(entry), field);
  return {
    element,
    /** @param {string} plan */
    showFor: async (plan) => void show(Object.entries(await post("page/plans/inputs", plan))),
    clear: () => element.querySelectorAll("input").forEach((input) => type(input, "")),
    values: () => Object.fromEntries([...element.querySelectorAll("input")].filter((it) => it.value).map((it) => [it.name, it.value])),
  };
}

/** @param {AbortSignal} signal */
export function startForm(signal) {
  const folder = folderView(signal);
  const [goalAlert, planAlert] = [alertLine(), alertLine()];
  const goal = kept("goal", h("textarea", { required: "", rows: "4", dir: "auto" }));
  const plan = kept("plan", h("textarea", { required: "", rows: "14", spellcheck: "false" }));
  const inputs = inputFields();
  const sample = sampleField();
  const progress = h("p", { class: "note", "aria-live": "polite" });
  const asking = h("div", { class: "stack" });
  const hasPlan = () => written.open && plan.value.trim() !== "";

  /** With a plan on the screen, nothing offers to run without it. */
  function arrange() {
    [runGoal.hidden, discard.hidden] = [hasPlan(), !hasPlan()];
    draft.textContent = hasPlan() ? "Replace the plan with a new one" : "Show the plan first";
  }
  /** @param {string} text */
  async function showPlan(text) {
    written.open = true;
    type(plan, text);
    plan.focus();
    await inputs.showFor(text);
  }
  async function planFirst() {
    if (!goalForm.reportValidity()) return;
    await folder.uploaded();
    progress.textContent = "Waiting for the planner…";
    /** @type {{ plan: string, question?: Question }} */
    const { plan: text, question } = await post("page/plans/draft", goal.value).finally(() => (progress.textContent = ""));
    asking.replaceChildren();
    if (!question) return showPlan(text);
    // In the goal, an answer can be seen and changed, and it reaches the tasks too.
    asking.append(plannersQuestion(question, (answer) => (type(goal, `${goal.value.trimEnd()}\n${question.question} ${answer}`), planFirst())));
    asking.querySelector("input")?.focus();
  }
  /** @param {object} work */
  async function run(work) {
    await folder.uploaded();
    await startRun({ ...work, ...sample.value() });
    for (const field of [goal, sample.field]) type(field, "");
  }
  async function runPlan() {
    await inputs.showFor(plan.value);
    if (!planForm.reportValidity()) return;
    await run({ plan: plan.value, inputs: inputs.values() });
    inputs.clear();
    type(plan, "");
  }

  const file = h("input", { type: "file", accept: ".toml,.json" });
  file.addEventListener("change", attempt(planAlert, async () => showPlan((await file.files?.[0]?.text()) ?? plan.value)));
  // Quietly: a plan that is half typed is told its faults when it is run.
  const showInputs = () => void (plan.value && inputs.showFor(plan.value).catch(() => {}));
  plan.addEventListener("input", () => (arrange(), showInputs()));

  const runGoal = h("button", { class: "action primary" }, "Run goal");
  const draft = action("", goalAlert, planFirst);
  const discard = action("Discard the plan", planAlert, async () => (type(plan, ""), (written.open = false), goal.focus()));
  const goalForm = h(
    "form",
    { class: "stack", submit: attempt(goalAlert, () => run({ goal: goal.value })) },
    h("label", {}, "Goal", goal),
    sample.element,
    goalAlert,
    h("div", { class: "tools" }, runGoal, draft),
    progress,
  );
  const planForm = h(
    "form",
    { class: "stack plan", novalidate: "", submit: attempt(planAlert, runPlan) },
    h("label", {}, "Plan as JSON or TOML", plan),
    planAlert,
    h("label", {}, "Read it from a file", file),
    inputs.element,
    h("div", { class: "tools submit" }, h("button", { class: "action primary" }, "Run plan"), discard),
  );
  for (const form of [goalForm, planForm]) {
    form.addEventListener("keydown", (event) => {
      const isShortcut = event.ctrlKey || event.metaKey;
      if (event.key !== "Enter" || !(isShortcut || event.target === sample.field)) return;
      event.preventDefault();
      (hasPlan() ? planForm : form).requestSubmit();
    });
  }
  const written = h("details", { toggle: arrange }, h("summary", {}, "Or run a written plan"), planForm);
  written.open = plan.value !== "";
  arrange();
  showInputs();
  return h("div", { class: "card form stack" }, h("h1", {}, "New run"), goalForm, asking, written, folder.element);
}
