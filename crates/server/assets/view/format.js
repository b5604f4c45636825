// Figures and states as people read them.

import { h } from "taskloom/view/dom.js";

const wholeNumber = new Intl.NumberFormat("en");
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} number */
export const count = (number) => wholeNumber.format(number);

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * Reads JSON so that an integer too long for a number, such as an order's id, is written out unrounded.
 * @param {string} text
 */
export function parseJson(text) {
  // Looking at every value takes several times as long.
  if (!/[:,[]-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, /** @type {{ source: string } | undefined} */ context = undefined) =>
    context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );
}

/** @param {number} ms Since the Unix epoch. */
export const moment = (ms) => dateAndTime.format(ms);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} m ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}

/** @param {Usage} usage */
export function tokens({ input_tokens, output_tokens, estimated }) {
  return (estimated ? "≈" : "") + count(input_tokens + output_tokens);
}

/** @param {Usage} usage */
export function cost({ cost_usd }) {
  if (cost_usd === null) return "–";
  if (cost_usd > 0 && cost_usd < 0.00005) return "<$0.0001";
  return `$${cost_usd.toFixed(cost_usd < 1 ? 4 : 2)}`;
}

/**
 * A state's sign and name. The style sheet gives each state a sign as well as a colour.
 * @param {TaskStatus | RunStatus} status
 * @param {string} words
 */
export const badge = (status, words = status) => h("span", { class: "badge", "data-status": status }, sign(), words);

/** The sign of the nearest enclosing state. */
export const sign = () => h("i", { class: "sign", "aria-hidden": "true" });

/** @param {RunTask} task */
export function remarks({ reused, unverified, is_changed }) {
  return [...(is_changed ? ["changed"] : reused ? ["reused"] : []), ...(unverified ? ["unverified"] : [])];
}

/** @param {TaskReport} task */
export const tags = (task) => [
  ...(task.agent ? [h("span", { class: "tag" }, task.agent)] : []),
  ...remarks(task).map((remark) => h("span", { class: `tag ${remark}` }, remark)),
];

/**
 * Figures under their names. One without a value is left out.
 * @param {Record<string, string | false | undefined>} values
 */
export function figures(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  const pairs = known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: "figures" }, ...pairs);
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

/** Text as it is, nothing for null, and JSON for the rest. @param {unknown} value */
export const textOf = (value) => (typeof value === "string" ? value : value === null || value === undefined ? "" : JSON.stringify(value));

/** What a person knows a task by: an item by its input, any other by its id. @param {TaskReport} task */
export function labelOf({ id, item, item_of }) {
  const input = isRecord(item) ? Object.values(item).map(textOf).join(", ") : textOf(item);
  return (item_of !== null && input.slice(0, 300)) || id;
}

/** Cuts from the middle, since names that are alike tend to differ at one end. @param {string} text @param {number} length */
export function shortened(text, length) {
  const chars = [...text];
  const head = Math.floor(length * 0.4);
  return chars.length <= length ? text : `${chars.slice(0, head).join("")}…${chars.slice(head + 1 - length).join("")}`;
}

/** An item's instruction with its input in place. @param {TaskReport} task */
export function instructionOf({ instruction, item, item_of }) {
  if (item_of === null || item === null) return instruction;
  return instruction.replace(/\$\{item((?:\.[^.}]+)*)\}/g, (_, /** @type {string} */ path) =>
    textOf(path.split(".").slice(1).reduce((value, key) => Object(value)[key], /** @type {unknown} */ (item))),
  );
}

/** A command or a diff, with the characters that are invisible or reorder text spelt out. @param {string} text */
export function preview(text) {
  const spelt = (/** @type {string} */ char) => `\\u{${char.codePointAt(0)?.toString(16)}}`;
  const isDiff = /^@@ /m.test(text);
  const element = h("pre", { class: "preview", tabindex: "0" });
  for (const line of text.replaceAll("\r\n", "\n").replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, spelt).split(/^/m)) {
    const change = isDiff && { "+": "added", "-": "removed" }[line[0]];
    element.append(change ? h("span", { class: change }, line) : line);
  }
  return element;
}
