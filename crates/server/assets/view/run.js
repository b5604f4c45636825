// The view of one run, which the report file and the live page share. Any element with `data-task`
// selects a task, and the URL's fragment names the selected one.

import { reviewView } from "taskloom/review/table.js";
import { analyse } from "taskloom/view/analysis.js";
import { answerView } from "taskloom/view/answer.js";
import { changesView } from "taskloom/view/changes.js";
import { detailView } from "taskloom/view/detail.js";
import { fragment, h } from "taskloom/view/dom.js";
import { filesView } from "taskloom/view/files.js";
import { givenView } from "taskloom/view/given.js";
import { graphView } from "taskloom/view/graph.js";
import { headingView } from "taskloom/view/heading.js";
import { memoriesView } from "taskloom/view/memories.js";
import { tablesView } from "taskloom/view/tables.js";
import { timelineView } from "taskloom/view/timeline.js";
import { usageView } from "taskloom/view/usage.js";
import { waitingView } from "taskloom/view/waiting.js";

/** @param {Host} host */
export function runView(host) {
  const heading = headingView(host);
  const waiting = waitingView(host, heading.goal);
  const answer = answerView(host);
  const changes = changesView();
  const review = reviewView(host, closeTask);
  const tables = tablesView(host);
  const given = givenView(host);
  const memories = memoriesView(host);
  const files = filesView(host);
  const usage = usageView();
  const graph = graphView();
  const timeline = timelineView(host);
  const detail = detailView(host, () => select(null), timeline.words);
  const parts = [waiting, answer, changes, review, tables, host.controls?.change, given, memories, files, graph, timeline, usage].flatMap((part) => part?.element ?? []);
  const overview = h("div", { class: "overview stack" }, heading.bar, heading.element, host.controls?.panel, ...parts);
  const element = h("div", { class: "run" }, overview, detail.element, review.panels);

  let selected = fragment().get("task");
  /** The part of the overview that the panel was opened from. @type {Element | undefined} */
  let opener;
  let showSelection = () => {};

  element.addEventListener("click", ({ target }) => {
    const button = target instanceof Element ? target.closest("[data-task]") : null;
    if (!button) return;
    opener = [heading.element, ...parts].find((part) => part.contains(button)) ?? opener;
    select(button.getAttribute("data-task"));
  });
  element.addEventListener("keydown", ({ key }) => {
    if (key === "Escape" && selected !== null) select(null);
  });
  // On a small screen, a panel would cover the forecast.
  element.addEventListener("proposed", () => (review.close(), closeTask()));
  addEventListener("hashchange", () => show(fragment().get("task")), { signal: host.signal });

  function closeTask() {
    opener = undefined;
    if (selected !== null) select(null);
  }

  /** Only opening the panel adds to the history, so that Back closes it. @param {string | null} task */
  function select(task) {
    const parameters = fragment();
    if (task === null) parameters.delete("task");
    else parameters.set("task", task);
    history[selected === null ? "pushState" : "replaceState"](null, "", `#${parameters}`);
    show(task);
  }

  /** @param {string | null} task */
  function show(task) {
    const last = selected;
    selected = task;
    if (task !== null) review.close();
    showSelection();
    if (task !== null) return detail.element.focus({ preventScroll: true });
    const buttons = [...(opener?.querySelectorAll("button") ?? [])];
    (buttons.find((button) => button.dataset.task === last) ?? buttons.at(0))?.focus();
  }

  /** @param {RunReport} report @param {Results} results @param {number} now @param {string | null} delay */
  function update(report, results, now, delay = null) {
    const run = analyse(report, now, results.comparison);
    document.title = `${report.goal.slice(0, 80)} · ${report.status} · taskloom`;
    heading.update(run, results, delay);
    waiting.update(report);
    review.update(report, results.tables);
    const isOnlyTables = results.tables.length > 0 && results.tables.length === run.planned.length;
    if (isOnlyTables && review.element.nextSibling !== answer.element) review.element.after(answer.element);
    answer.update(report.answer, results.answer);
    changes.update(run, results.comparison);
    tables.update(run, results.tables);
    host.controls?.change.update(report, results.tables);
    given.update(report.status, results.answers);
    memories.update(report.memories ?? [], results.forgotten);
    files.update(report.status, results.files);
    usage.update(report);
    // The panel goes first, because it takes room from the graph.
    showSelection = () => [detail, graph, timeline].forEach((view) => view.update(run, selected));
    showSelection();
  }
  return { element, update, focus: () => heading.goal.focus({ preventScroll: true }) };
}
