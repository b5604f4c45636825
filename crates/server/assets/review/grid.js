// A table's cells in rows, each marked with its status. The grid is one Tab stop.

import { givenOf, isDecided, keyOf, statusWords, valueText } from "taskloom/review/cells.js";
import { fill, h, keyedList } from "taskloom/view/dom.js";
import { count, shortened, sign } from "taskloom/view/format.js";
import { forClipboard, holds, sortableHead } from "taskloom/view/rows.js";

/** @typedef {{ item: string, row: number, cells: Map<string, Cell> }} Row */
/** @typedef {{ words: string, status: string, column: string }} Filter */

const PAGE = 200;
const LONGEST_CELL = 160;
/** No column can have this name. */
const FILE = "\0File";
/** @type {Record<string, [number, number] | undefined>} */
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], PageUp: [-10, 0], PageDown: [10, 0], Home: [0, -Infinity], End: [0, Infinity] };

/** @param {Cell[]} cells @returns {Row[]} */
function rowsOf(cells) {
  const groups = Map.groupBy(cells, ({ item, row }) => `${row} ${item}`).values();
  return [...groups].map((own) => ({ item: own[0].item, row: own[0].row, cells: new Map(own.map((cell) => [cell.column, cell])) }));
}

/** How much of each path is a folder that all share. @param {Row[]} rows */
function sharedFolderLength(rows) {
  let folder = rows.at(0)?.item.replace(/[^/]*$/, "") ?? "";
  for (const { item } of rows) while (!item.startsWith(folder)) folder = folder.replace(/[^/]*\/$/, "");
  return folder.length;
}

/** @param {HTMLElement} button @param {Cell} cell */
function paint(button, cell) {
  const text = shortened(valueText(givenOf(cell)), LONGEST_CELL);
  const remarks = [cell.pending && "awaits a rerun", cell.earlier_decision && "was decided before"].filter((it) => typeof it === "string");
  button.dataset.status = cell.status;
  button.ariaLabel = [`${cell.column}: ${text || "no value"}`, statusWords(cell.status), ...remarks].join(", ");
  const empty = cell.status === "doubtful" ? "no value" : isDecided(cell) || cell.row > 0 ? "not stated" : "no rows";
  fill(button, [cell.status, text, remarks], () => [
    sign(),
    h("span", { dir: "auto" }, text ? h(cell.status === "doubtful" ? "s" : "span", { class: "clamped" }, text) : h("small", {}, empty), ...remarks.map((it) => h("small", { class: "remark" }, it))),
  ]);
}

/** @param {TableOutline} outline @param {(key: string) => void} select */
export function gridView({ columns, has_many_rows }, select) {
  /** @type {{ cells: Cell[], filter: Filter, selected: string | null }} */
  let state = { cells: [], filter: { words: "", status: "", column: "" }, selected: null };
  /** @type {Row[]} */
  let rows = [];
  let matching = rows;
  let [limit, folderLength] = [PAGE, 0];

  const head = sortableHead((column) => column.replace("\0", ""), draw);
  const body = h("tbody");
  const table = h("div", { class: "rows grid" }, h("table", {}, h("thead", {}, head.element), body));
  const summary = h("span");
  const more = h("button", { class: "link", click: () => ((limit += 5 * PAGE), draw()) }, "Show more");
  const names = () => columns.map(({ name }) => name).filter((name) => !state.filter.column || name === state.filter.column);
  /** @param {Row} row */
  const cellsOf = (row) => names().flatMap((name) => row.cells.get(name) ?? []);
  /** @param {Cell} cell */
  const isWanted = (cell) => !state.filter.status || cell.status === state.filter.status;
  /** @param {Cell} cell */
  const isSelected = (cell) => keyOf(cell) === state.selected;

  /** @param {Row} row */
  function line(row) {
    const name = h("th", { scope: "row", title: row.item }, shortened(row.item.slice(folderLength), 56), has_many_rows && row.row > 0 && h("small", {}, ` row ${row.row}`));
    /** @param {Cell} cell */
    const button = (cell) => h("button", { tabindex: "-1", click: () => select(keyOf(cell)) });
    return h("tr", {}, name, ...cellsOf(row).map((cell) => h("td", {}, button(cell))));
  }
  const showRows = keyedList(body, (/** @type {Row} */ row) => JSON.stringify([row.item, row.row, state.filter.column]), line);

  function draw() {
    /** @param {Row} row */
    const isMatch = (row) => cellsOf(row).some(isWanted) && holds([row.item, ...cellsOf(row).map((cell) => valueText(givenOf(cell)))], state.filter.words);
    // The selected row stays, so that a verdict does not take it from under the keyboard.
    const kept = rows.filter((row) => isMatch(row) || cellsOf(row).some(isSelected));
    matching = head.sorted(kept, (row, column) => (column === FILE ? row.item : row.cells.get(column)?.value));
    limit = Math.max(limit, matching.findIndex((row) => cellsOf(row).some(isSelected)) + 1);
    head.show([FILE, ...names()]);
    const shown = matching.slice(0, limit);
    showRows(shown).forEach((element, place) => {
      const buttons = element.querySelectorAll("button");
      cellsOf(shown[place]).forEach((cell, column) => {
        paint(buttons[column], cell);
        buttons[column].ariaCurrent = String(isSelected(cell));
        buttons[column].classList.toggle("dim", !isWanted(cell));
      });
    });
    setTabStop(current() ?? body.querySelector('button[tabindex="0"]') ?? body.querySelector("button"));
    summary.textContent = `${count(shown.length)} of ${count(rows.length)} rows shown`;
    more.hidden = shown.length === matching.length;
  }

  const current = () => /** @type {HTMLElement | null} */ (body.querySelector('[aria-current="true"]'));
  /** @param {Element | null} button */
  function setTabStop(button) {
    body.querySelector('button[tabindex="0"]')?.setAttribute("tabindex", "-1");
    button?.setAttribute("tabindex", "0");
  }

  body.addEventListener("keydown", (event) => {
    const move = MOVES[event.key];
    const from = event.target instanceof Element ? event.target.closest("td") : null;
    if (!move || !from || event.altKey || event.metaKey) return;
    event.preventDefault();
    /** @param {Element} element @param {number} step @param {number} first */
    const moved = (element, step, first) => {
      const all = [...(element.parentElement?.children ?? [])];
      return Math.max(first, Math.min(all.indexOf(element) + step, all.length - 1));
    };
    const to = body.rows[moved(from.parentElement ?? from, move[0], 0)].cells[moved(from, move[1], 1)]?.querySelector("button");
    if (!to) return;
    setTabStop(to);
    to.focus();
    if (state.selected !== null) to.click();
  });

  return {
    elements: [table, h("p", { class: "note" }, summary, more)],
    current,
    /** @param {typeof state} next */
    update(next) {
      if (next.cells !== state.cells) folderLength = sharedFolderLength((rows = rowsOf(next.cells)));
      state = next;
      draw();
    },
    /** The cells that the filter leaves, in reading order. */
    keys: () => matching.flatMap(cellsOf).filter((cell) => isWanted(cell) || isSelected(cell)).map(keyOf),
    asText: () => forClipboard([["File", ...names()], ...matching.map((row) => [row.item, ...cellsOf(row).map(({ value }) => (Array.isArray(value) ? valueText(value) : value))])]),
  };
}
