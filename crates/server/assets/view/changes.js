// For a rerun: which tasks were redone and why, and which cells came out differently.

import { valueText } from "taskloom/review/cells.js";
import { taskLinks } from "taskloom/view/detail.js";
import { changedLines, changedRows } from "taskloom/view/differences.js";
import { card, fill, h } from "taskloom/view/dom.js";
import { count, counted, textOf } from "taskloom/view/format.js";
/** @import { Analysis } from "taskloom/view/analysis.js" */
/** @import { ChangedRow } from "taskloom/view/differences.js" */

const MAX_SHOWN = 100;

/** @param {Difference} difference */
function changedCell({ before, after }) {
  const lines = changedLines(valueText(before), valueText(after));
  return h("td", { dir: "auto" }, ...lines.map(({ text, isNew }) => h(isNew ? "ins" : "del", { class: isNew ? "added" : "removed" }, text)));
}

/** @param {string} title @param {ChangedRow[]} rows */
function changesTable(title, rows) {
  const columns = [...new Set(rows.flatMap((row) => [...row.cells.keys()]))];
  const head = h("tr", {}, ...[title, ...columns].map((name) => h("th", { scope: "col" }, name === "_error" ? "Error" : name)));
  /** @param {ChangedRow} row */
  function line({ name, fate, cells }) {
    const shown = columns.map((column) => cells.get(column)).map((cell) => (cell ? changedCell(cell) : h("td")));
    return h("tr", {}, h("th", { scope: "row" }, name, fate && " ", fate && h("span", { class: "tag" }, fate)), ...shown);
  }
  const table = h("table", { "aria-label": `Changes in ${title}` }, h("thead", {}, head), h("tbody", {}, ...rows.slice(0, MAX_SHOWN).map(line)));
  const more = rows.length > MAX_SHOWN && h("p", { class: "note" }, `${count(rows.length - MAX_SHOWN)} more rows differ. taskloom diff --against lists them.`);
  return h("div", {}, h("div", { class: "rows", tabindex: "0" }, table), more);
}

/** @param {Comparison} comparison @param {boolean} isAnswerATask */
function differences({ answer, tasks }, isAnswerATask) {
  const byTask = [...Map.groupBy(tasks, ({ task }) => task)].map(([task, own]) => ({ task, rows: own.flatMap((it) => changedRows(textOf(it.item), it)) }));
  const cells = byTask.flatMap(({ rows }) => rows).reduce((sum, row) => sum + row.cells.size, 0);
  const ofAnswer = answer && !isAnswerATask && changesTable("The answer", changedRows("", answer));
  const reordered = tasks.length > 0 && "Only the order of some rows differs.";
  if (cells === 0 && !ofAnswer) return [h("p", {}, reordered || "The answer and all outputs are the same.")];
  const tables = byTask.filter(({ rows }) => rows.length > 0).map(({ task, rows }) => changesTable(task, rows));
  return [cells > 0 && h("p", {}, h("b", {}, `${counted(cells, "cell")} changed.`)), ...tables, ofAnswer];
}

export function changesView() {
  const content = h("div", { class: "stack inset changes" });
  const element = card("What changed", null, content);

  /** @param {Analysis} run @param {Comparison | null} comparison */
  function update(run, comparison) {
    /** @param {RunTask} task */
    const remarkOn = (task) => (task.is_changed ? " changed, and a later run had already redone it." : task.redone_because && ` redone: ${task.redone_because}`);
    const remarked = Map.groupBy(run.report.tasks.filter(remarkOn), remarkOn);
    const remarks = [...remarked].slice(0, MAX_SHOWN).map(([remark, tasks]) => ({ remark, ids: tasks.map((task) => task.id) }));
    element.hidden = comparison === null && remarks.length === 0;
    fill(content, [remarks, comparison], () => [
      ...(comparison ? differences(comparison, run.report.tasks.length === 1) : []),
      ...remarks.map(({ remark, ids }) => h("p", {}, taskLinks(ids, run), remark)),
    ]);
  }
  return { element, update };
}
