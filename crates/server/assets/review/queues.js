// The two ways through a table, kept apart: the cells that need attention, and the random sample.

import { h, fill } from "taskloom/view/dom.js";
import { count } from "taskloom/view/format.js";

export const QUEUE_NAMES = { attention: "Needs attention", sample: "Random sample" };

/** Rounded so that it claims no more than is shown. @param {Accuracy} accuracy */
const intervalOf = ({ low, high }) => `between ${Math.floor(100 * low)}% and ${Math.ceil(100 * high)}%`;

/** @param {Accuracy} accuracy */
function accuracyRow(accuracy) {
  const range = h("i");
  range.style.insetInline = `${100 * accuracy.low}% ${100 - 100 * accuracy.high}%`;
  const verdicts = `${count(accuracy.right)} right of ${count(accuracy.checked)}`;
  return h("tr", {}, h("th", { scope: "row" }, accuracy.column), h("td", {}, verdicts), h("td", {}, intervalOf(accuracy)), h("td", {}, h("span", { class: "interval" }, range)));
}

/** @param {(queue: keyof typeof QUEUE_NAMES) => void} start */
export function queuesView(start) {
  /** @param {keyof typeof QUEUE_NAMES} queue @param {string} about */
  function entry(queue, about) {
    const button = h("button", { class: "action", click: () => start(queue) });
    return { button, element: h("div", {}, button, h("small", {}, about)) };
  }
  const attention = entry("attention", "Doubtful and unchecked cells, and those read again since a decision");
  const sample = entry("sample", "Your verdicts on these, in their order, measure each column's accuracy");
  const accuracies = h("div", { class: "accuracy" });
  const element = h("div", { class: "queues inset" }, attention.element, sample.element, accuracies);

  /** @param {Record<keyof typeof QUEUE_NAMES, string[]>} open @param {Accuracy[]} accuracy */
  function update(open, accuracy) {
    for (const [{ button }, queue] of /** @type {const} */ ([[attention, "attention"], [sample, "sample"]])) {
      button.textContent = `${QUEUE_NAMES[queue]}: ${open[queue].length > 0 ? count(open[queue].length) : "none left"}`;
      button.disabled = open[queue].length === 0;
    }
    accuracies.hidden = accuracy.length === 0;
    fill(accuracies, accuracy, () => [
      h("table", { "aria-label": "Accuracy" }, h("tbody", {}, ...accuracy.map(accuracyRow))),
      h("small", {}, "How often the model was right, where it gave an answer. Each bound holds with 95% confidence, so 30 right of 30 shows only 90%."),
    ]);
  }
  return { element, update };
}
