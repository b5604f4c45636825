// A table's cells as people read them.

import { h } from "taskloom/view/dom.js";
import { sign, textOf } from "taskloom/view/format.js";

/** What each status means, in the order in which they are counted. */
export const MEANINGS = {
  doubtful: "A check failed, so the value is withheld.",
  unchecked: "It was read off a picture, and nothing confirms it.",
  quoted: "The quote is in the document. The value is the model's judgement of it.",
  checked: "The quote is in the document, and has the value. Whether it answers the question is for you to see.",
  not_stated: "The model read the whole document, and found nothing.",
  confirmed: "A person found it right.",
  corrected: "A person gave the value.",
};

/** @param {string} status */
export const statusWords = (status) => status.replace("_", " ");

/** @param {CellStatus} status */
export const statusBadge = (status) => h("span", { class: "badge", "data-status": status }, sign(), statusWords(status));

/** @param {Cell | CellId} cell */
export const keyOf = ({ item, row, column }) => JSON.stringify([item, row, column]);

/** @param {Cell} cell */
export const isDecided = ({ status }) => status === "confirmed" || status === "corrected";

/** Its value, even if that is withheld. @param {Cell} cell */
export const givenOf = (cell) => cell.value ?? cell.suggestion ?? null;

/** @param {unknown} value @returns {string} */
export function valueText(value) {
  if (Array.isArray(value)) return value.map(valueText).join("; ");
  return typeof value === "boolean" ? (value ? "yes" : "no") : textOf(value);
}

/** Each of its quotes, also one that the document was found not to have. @param {Cell} cell */
export function quotesOf({ quote, page, more_evidence }) {
  return [...(quote ? [{ quote, page }] : []), ...(more_evidence ?? [])];
}
