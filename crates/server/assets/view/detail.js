// The panel for one task or role: what it was told, what it gave, and each step between.

import { NoAnswer, action, alertLine, showError } from "taskloom/view/actions.js";
import { fill, h, keyedList } from "taskloom/view/dom.js";
import { badge, cost, count, duration, figures, instructionOf, labelOf, shortened, sign, tags, textOf, tokens } from "taskloom/view/format.js";
import { sourceOf } from "taskloom/view/search.js";
import { quotation } from "taskloom/view/tables.js";
/** @import { Analysis } from "taskloom/view/analysis.js" */

const MAX_LINKS = 24;
const RETRY_MS = 1000;

/** Buttons that open tasks. @param {string[]} ids @param {Analysis} run */
export function taskLinks(ids, run) {
  const links = ids.slice(0, MAX_LINKS).map((id) => {
    const task = run.byId.get(id);
    const attributes = { class: "chip", title: id, "data-task": id, "data-status": task ? run.statusOf(task) : "pending" };
    return h("button", attributes, sign(), shortened(task ? labelOf(task) : id, 60));
  });
  return h("span", { class: "chips" }, ...links, ids.length > MAX_LINKS && `and ${count(ids.length - MAX_LINKS)} more`);
}

/** @param {string} text */
const verbatim = (text) => h("pre", { dir: "auto" }, text);

/** @param {string} title @param {HTMLElement | false} content */
const part = (title, content) => content && h("section", {}, h("h3", {}, title), content);

/** @param {Step} step */
function stepItem(step) {
  /** @param {string} title @param {string} gist @param {string[]} texts */
  function item(title, gist, ...texts) {
    const summary = h("summary", {}, h("b", {}, title), h("span", {}, gist.slice(0, 200)));
    const failed = step.type === "failure" || (step.type === "tool" && !step.ok);
    const details = h("details", {}, summary, ...texts.filter(Boolean).map(verbatim));
    return h("li", { class: failed ? "failure" : step.type }, details);
  }
  switch (step.type) {
    case "prompt":
      return item("Prompt", step.text, step.text);
    case "reply": {
      const calls = step.calls.length > 0 ? `Calls ${step.calls.map((call) => call.name).join(", ")}` : "";
      return item("Model", calls || step.text, step.text, calls, `${tokens(step.usage)} tokens`);
    }
    case "tool":
      return item(step.ok ? step.tool : `${step.tool} failed`, step.arguments, step.arguments, step.result);
    case "failure":
      return item("Model failed", step.error, step.error);
    case "image": {
      const { name, media_type, base64 } = step.image;
      const type = media_type === "image/png" ? media_type : "image/jpeg";
      return h("li", { class: "image" }, h("img", { src: `data:${type};base64,${base64}`, alt: name }));
    }
  }
}

/** @param {TaskReport} task @param {Analysis} run @param {Record<string, string[]>} related */
function taskParts(task, run, related) {
  const { output, error } = task;
  const isInTable = run.itemsOf(task).length > MAX_LINKS;
  return [
    task.unverified && h("p", { class: "notice", "data-status": "waiting" }, "It had tools and no call succeeded, so nothing backs its claims."),
    task.reused && h("p", { class: "notice", "data-status": "running" }, "Its output was taken from the earlier run."),
    task.redone_because !== null && h("p", { class: "notice", "data-status": "running" }, `Redone: ${task.redone_because}`),
    ...task.failed_attempts.map((cause) => h("p", { class: "notice", "data-status": "failed" }, `An earlier attempt failed, and was replanned: ${cause}`)),
    part("Input", task.item !== null && verbatim(textOf(task.item))),
    part("Instruction", h("p", { dir: "auto" }, instructionOf(task))),
    ...Object.entries(related).map(([title, ids]) => part(title, ids.length > 0 && taskLinks(ids, run))),
    part("Error", error !== null && verbatim(error)),
    part("Output", output !== null && !isInTable && verbatim(typeof output === "string" ? output : JSON.stringify(output, null, 2))),
    part("Evidence", task.evidence.length > 0 && h("div", {}, ...task.evidence.slice(0, MAX_LINKS).map(quotation))),
  ];
}

/** @param {Host} host @param {() => void} close @param {() => string} searched The words whose calls are shown open. */
export function detailView(host, close, searched) {
  const tools = h("div", { class: "tools" });
  const title = h("div", { class: "title" });
  const numbers = h("div");
  const parts = h("div");
  const list = h("ol", { class: "steps" });
  const alert = alertLine();
  const stepsPart = h("section", {}, h("h3", {}, "Steps"), list);
  const header = h("header", {}, title, h("button", { class: "close", "aria-label": "Close", click: close }, "✕"));
  const element = h("aside", { class: "detail", "aria-label": "Task", tabindex: "-1" }, header, numbers, tools, alert, parts, stepsPart);
  element.hidden = true;
  const showSteps = keyedList(list, (step, index) => index + JSON.stringify(step), stepItem);
  let shownId = "";
  let wanted = "";

  /** Reads the steps again when `progress` differs from last time. @param {string} id @param {unknown} progress */
  async function loadSteps(id, progress) {
    const key = JSON.stringify([id, progress]);
    if (key === wanted) return;
    wanted = key;
    if (id !== shownId) {
      shownId = id;
      stepsPart.hidden = true;
      element.scrollTop = 0;
    }
    try {
      const steps = await host.steps(id);
      if (key !== wanted) return;
      showSteps(steps).forEach((item, index) => {
        if (searched() && sourceOf(steps[index], searched())) item.querySelector("details")?.setAttribute("open", "");
      });
      stepsPart.hidden = steps.length === 0;
      alert.textContent = "";
    } catch (error) {
      if (key !== wanted) return;
      wanted = "";
      showError(alert, error);
      const retry = () => !host.signal?.aborted && id === shownId && !wanted && loadSteps(id, progress);
      if (error instanceof NoAnswer) setTimeout(retry, RETRY_MS);
    }
  }

  /** @param {Analysis} run @param {string | null} id A task, or `@` and a role. */
  function update(run, id) {
    const task = run.byId.get(id ?? "");
    const usage = task ? run.usageOf(task) : id?.startsWith("@") ? run.report.usage_by_role[id.slice(1)] : undefined;
    element.hidden = !usage;
    if (!id || !usage) return;

    const status = task && run.statusOf(task);
    fill(title, [id, status], () => [h("h2", {}, task ? id : id.slice(1)), status && badge(status), ...(task ? tags(task) : [])]);
    const { controls } = host;
    const canRedo = task && ["completed", "partial", "failed"].includes(run.report.status);
    fill(tools, [id, canRedo], () => [canRedo && controls && action("Redo this task", alert, () => controls.proposeRerun({ force: [id] }))]);
    const time = task ? run.timeOf(task) : null;
    const values = {
      "Done": (task && run.progressOf(task)) ?? undefined,
      "Time": time !== null && duration(time),
      "Model calls": count(usage.model_calls),
      "Tokens": tokens(usage),
      "Cost": usage.cost_usd !== null && cost(usage),
    };
    fill(numbers, values, () => [figures(values)]);
    const related = {
      "Waits for": task?.depends_on ?? [],
      [task && run.itemsOf(task).length > 0 ? "Items" : "Its sub-plan"]: (run.items.get(id) ?? []).map((item) => item.id),
      "Part of": [task?.item_of ?? task?.parent ?? []].flat(),
      "Needed by": [...run.needs].filter(([, ids]) => ids.includes(id)).map(([other]) => other),
    };
    const states = Object.values(related).flatMap((ids) => ids.slice(0, MAX_LINKS).map((other) => run.byId.get(other)?.status));
    fill(parts, [task ?? id, Object.values(related).map((ids) => ids.length), states], () => (task ? taskParts(task, run, related) : []));
    void loadSteps(id, task ?? usage);
  }
  return { element, update };
}
