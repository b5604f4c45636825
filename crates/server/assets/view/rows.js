// Sorting, filtering and copying rows, whatever table they are in.

import { h, keyedList } from "taskloom/view/dom.js";
import { isRecord, textOf } from "taskloom/view/format.js";
import { plain } from "taskloom/view/search.js";

const collator = new Intl.Collator(undefined, { numeric: true });
/** Such as `-$1,200.50`, `(350)`, `4.5%` or `900 EUR`. */
const AMOUNT = /^(\(?)([-−]?)\p{Sc}?\s?([-−]?)((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)\s?(?:%|\p{Sc}|[A-Z]{3})?\)?$/u;

/** @param {unknown} value */
function numberIn(value) {
  if (typeof value === "number") return value;
  const [, bracket, minus, laterMinus, digits] = AMOUNT.exec(textOf(value).trim()) ?? [];
  return digits === undefined ? null : Number(digits.replaceAll(",", "")) * (bracket || minus || laterMinus ? -1 : 1);
}

/** Numbers go before words. @param {unknown} a @param {unknown} b */
function compare(a, b) {
  const [x, y] = [numberIn(a), numberIn(b)];
  const asNumbers = x === null || y === null ? Number(x === null) - Number(y === null) : x - y;
  return asNumbers || collator.compare(textOf(a), textOf(b));
}

/**
 * A table's header row, whose buttons choose the order.
 * @param {(column: string) => string} titleOf
 * @param {() => void} changed
 */
export function sortableHead(titleOf, changed) {
  const element = h("tr");
  let order = { column: "", direction: 1 };
  /** @param {string} column */
  function header(column) {
    const click = () => ((order = { column, direction: order.column === column ? -order.direction : 1 }), changed());
    return h("th", { scope: "col" }, h("button", { click }, titleOf(column)));
  }
  const showHeaders = keyedList(element, (column) => column, header);
  return {
    element,
    /** @param {string[]} columns */
    show(columns) {
      showHeaders(columns).forEach((cell, place) => {
        cell.ariaSort = columns[place] !== order.column ? "none" : order.direction > 0 ? "ascending" : "descending";
      });
    },
    /**
     * Empty cells go last either way.
     * @template Row
     * @param {Row[]} rows
     * @param {(row: Row, column: string) => unknown} valueOf
     */
    sorted(rows, valueOf) {
      if (!order.column) return rows;
      return rows.toSorted((first, second) => {
        const [a, b] = [valueOf(first, order.column) ?? null, valueOf(second, order.column) ?? null];
        return a === null || b === null ? Number(a === null) - Number(b === null) : order.direction * compare(a, b);
      });
    },
  };
}

/** @param {unknown} value @returns {string[]} */
const leavesOf = (value) => (Array.isArray(value) || isRecord(value) ? Object.values(value).flatMap(leavesOf) : [textOf(value)]);

/** @param {unknown[]} values @param {string} words */
export const holds = (values, words) => !words.trim() || plain(leavesOf(values).join("\n")).includes(plain(words));

/** Lines as a spreadsheet takes them from the clipboard, where text must not become a formula. @param {unknown[][]} lines */
export function forClipboard(lines) {
  /** @param {unknown} value */
  function pasted(value) {
    const text = typeof value === "string" && /^\s*[=+\-@]/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : textOf(value);
    return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  }
  return lines.map((line) => line.map(pasted).join("\t")).join("\n");
}
