// The form in which a person gives a cell another value.

import { givenOf, valueText } from "taskloom/review/cells.js";
import { alertLine, attempt } from "taskloom/view/actions.js";
import { h } from "taskloom/view/dom.js";

/** @param {Column} column @param {unknown} value */
function valueField({ type, list, options }, value) {
  const choices = type === "boolean" ? ["yes", "no"] : (options ?? []);
  const field = choices.length > 0 && !list
    ? h("select", {}, ...choices.map((choice) => h("option", { value: choice }, choice)), h("option", { value: "" }, "not stated"))
    : h("input", { dir: "auto", autocomplete: "off", placeholder: "Leave it empty if the document does not say" });
  const wouldSplit = Array.isArray(value) && value.some((entry) => valueText(entry).includes(";"));
  field.value = wouldSplit ? JSON.stringify(value) : valueText(value);
  return field;
}

/**
 * @param {Cell} cell
 * @param {Column} column
 * @param {string} selection The document's words that the person had selected.
 * @param {{ save(value: string, quote: string): Promise<void>, cancel(): void }} ends
 */
export function correctionForm(cell, column, selection, { save, cancel }) {
  const value = valueField(column, givenOf(cell));
  const quote = h("input", { dir: "auto", autocomplete: "off" });
  quote.value = selection.replace(/\s+/g, " ");
  const alert = alertLine();
  const hint = column.list ? " (put ; between several)" : column.type === "date" ? " (YYYY-MM-DD)" : "";
  const element = h(
    "form",
    { class: "correction", submit: attempt(alert, () => save(value.value, quote.value)) },
    h("label", {}, `The right value${hint}`, value),
    h("label", {}, "The document's words for it (optional)", quote),
    h("div", { class: "tools" }, h("button", { class: "action primary" }, "Save"), h("button", { type: "button", class: "action", click: cancel }, "Cancel")),
    alert,
  );
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target instanceof HTMLSelectElement) (event.preventDefault(), element.requestSubmit());
    if (event.key === "Escape") (event.stopPropagation(), cancel());
  });
  return { element, focus: () => (value.focus(), value instanceof HTMLInputElement && value.select()) };
}
