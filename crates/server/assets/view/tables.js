// A table for each fan-out and each list of objects: a row for each item, with its evidence.

import { alertLine, copyButton, downloadButtons } from "taskloom/view/actions.js";
import { card, fill, h, keyedList } from "taskloom/view/dom.js";
import { count, isRecord, labelOf, sign, textOf } from "taskloom/view/format.js";
import { forClipboard, holds, sortableHead } from "taskloom/view/rows.js";
/** @import { Analysis } from "taskloom/view/analysis.js" */

/** @typedef {{ task: TaskReport | null, cells: Map<string, unknown>, evidence: Evidence[] }} Row */

const PAGE = 200;
const MAX_TABLES = 12;
const MAX_COLUMNS = 60;
const LONGEST_CELL = 400;
/** The keys of the columns that are no field. No field can be confused with one. */
const [INPUT, STATUS, OUTPUT, ERROR] = ["Input", "Status", "Output", "Error"].map((name) => `\0${name}`);

/** @param {string} column */
const titleOf = (column) => column.replace("\0", "");

/** @param {unknown} value @returns {[string, unknown][]} */
const fieldsOf = (value) => (isRecord(value) ? Object.entries(value) : value === null ? [] : [[OUTPUT, value]]);

/** An item that found nothing must not look like a success. @param {TaskReport} item */
function statusOf({ status, output }) {
  const isEmpty = fieldsOf(output).every(([, value]) => ["", "[]"].includes(textOf(value).trim()));
  return status === "completed" && isEmpty ? "empty" : status;
}

/** @param {TaskReport} task @param {Analysis} run @returns {Row[]} */
function rowsOf(task, run) {
  const items = run.itemsOf(task);
  if (items.length > 0) {
    return items.map((item) => {
      const cells = new Map([[INPUT, /** @type {unknown} */ (labelOf(item))], [STATUS, statusOf(item)], ...fieldsOf(item.output)]);
      if (item.error !== null) cells.set(ERROR, item.error);
      return { task: item, cells, evidence: item.evidence };
    });
  }
  const byRow = Map.groupBy(task.evidence, ({ field }) => field.split(".")[0]);
  return (Array.isArray(task.output) ? task.output : []).map((value, index) => {
    const evidence = (byRow.get(`${index}`) ?? []).map((found) => ({ ...found, field: found.field.slice(`${index}.`.length) }));
    return { task: null, cells: new Map(fieldsOf(value)), evidence };
  });
}

/** @param {Row[]} rows */
function columnsOf(rows) {
  const all = new Set(rows.flatMap((row) => [...row.cells.keys()]));
  const errors = all.delete(ERROR) ? [ERROR] : [];
  return [...[...all].slice(0, MAX_COLUMNS), ...errors];
}

/** @param {Evidence} evidence */
export function quotation({ quote, file, page }) {
  const source = [file, page !== null && `page ${page}`].filter(Boolean).join(", ");
  return h("blockquote", { class: "evidence", dir: "auto" }, quote, h("cite", {}, source || "found in what the task was shown"));
}

/** @param {Row} row @param {string} column */
function cellOf({ task, cells, evidence }, column) {
  const whole = textOf(cells.get(column));
  const text = whole.length > LONGEST_CELL ? `${whole.slice(0, LONGEST_CELL)}…` : whole;
  if (task && column === INPUT) return h("th", { scope: "row" }, h("button", { class: "link", "data-task": task.id }, text));
  if (column === STATUS) return h("td", {}, h("span", { class: "state", "data-status": text }, sign(), text));
  const quotes = evidence.filter(({ field }) => column === OUTPUT || field === column || field.startsWith(`${column}.`));
  const content = quotes.length > 0 ? h("details", {}, h("summary", {}, text), ...quotes.map(quotation)) : text;
  return h("td", { dir: "auto", class: typeof cells.get(column) === "number" ? "right" : "" }, content);
}

/** @param {string} id @param {Host} host */
function tableView(id, host) {
  /** @type {Row[]} */
  let rows = [];
  /** @type {Row[]} */
  let matching = [];
  /** @type {string[]} */
  let columns = [];
  let limit = PAGE;

  const alert = alertLine();
  const filter = h("input", { type: "search", placeholder: "Filter rows", "aria-label": "Filter rows", input: draw });
  const [head, body] = [sortableHead(titleOf, draw), h("tbody")];
  const summary = h("span");
  const more = h("button", { class: "link", click: () => ((limit += 5 * PAGE), draw()) }, "Show more");
  const asText = () => forClipboard([columns.map(titleOf), ...matching.map((row) => columns.map((column) => row.cells.get(column)))]);
  const tools = h("div", { class: "tools" }, filter, copyButton(alert, asText), ...downloadButtons(host, id, alert));
  const table = h("div", { class: "rows", tabindex: "0" }, h("table", {}, h("thead", {}, head.element), body));
  const element = card(`Rows of ${id}`, tools, alert, table, h("p", { class: "note" }, summary, more));
  const showRows = keyedList(body, (/** @type {Row} */ row, place) => row.task?.id ?? `${place}`, () => h("tr"));
  let progress = "";

  function draw() {
    matching = head.sorted(rows.filter((row) => holds([...row.cells.values()], filter.value)), (row, column) => row.cells.get(column));
    head.show(columns);
    const shown = matching.slice(0, limit);
    showRows(shown).forEach((line, place) => {
      fill(line, [columns, [...shown[place].cells]], () => columns.map((column) => cellOf(shown[place], column)));
    });
    summary.textContent = [progress, `${count(shown.length)} of ${count(rows.length)} rows shown`].filter(Boolean).join(" · ");
    more.hidden = shown.length === matching.length;
  }

  /** @param {TaskReport} task @param {Analysis} run */
  function update(task, run) {
    rows = rowsOf(task, run);
    columns = columnsOf(rows);
    progress = run.progressOf(task) ?? "";
    draw();
  }
  return { element, update };
}

/** @param {Host} host */
export function tablesView(host) {
  const element = h("div", { class: "stack" });
  /** @type {Map<string, ReturnType<typeof tableView>>} */
  const views = new Map();
  /** @param {TaskReport} task */
  function create({ id }) {
    const view = tableView(id, host);
    views.set(id, view);
    return view.element;
  }
  const show = keyedList(element, (task) => task.id, create);

  /** @param {Analysis} run @param {TableOutline[]} reviewed The table tasks, which have a view of their own. */
  function update(run, reviewed) {
    const hasRows = (/** @type {TaskReport} */ task) => run.itemsOf(task).length > 0 || (Array.isArray(task.output) && isRecord(task.output[0]));
    const tasks = run.planned.filter((task) => hasRows(task) && reviewed.every((it) => it.task !== task.id)).slice(0, MAX_TABLES);
    show(tasks);
    for (const task of tasks) views.get(task.id)?.update(task, run);
  }
  return { element, update };
}
