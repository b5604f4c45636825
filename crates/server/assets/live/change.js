// Asking for a change to a finished run: in words, or by adding or rewording a table's column.

import { alertLine, attempt } from "taskloom/view/actions.js";
import { card, fill, h } from "taskloom/view/dom.js";
import { kept } from "taskloom/live/api.js";

const TYPES = { text: "Text", number: "Number", date: "Date", boolean: "Yes or no" };

/** @param {string} run @param {Controls["proposeRerun"]} propose */
function wordsForm(run, propose) {
  const alert = alertLine();
  const words = kept(`change-${run}`, h("input", { required: "", placeholder: "Such as: add the notice period", "aria-label": "The change, in words", dir: "auto" }));
  const progress = h("p", { class: "note", "aria-live": "polite" });
  const submit = attempt(alert, () => {
    progress.textContent = "Waiting for the planner…";
    return propose({ change: words.value }).finally(() => (progress.textContent = ""));
  });
  return h("form", { class: "tools", submit }, words, h("button", { class: "action" }, "See what it takes"), progress, alert);
}

/** @param {TableOutline} table @param {Controls["proposeRerun"]} propose */
function columnForm({ task, columns }, propose) {
  const alert = alertLine();
  const which = h("select", {}, h("option", { value: "" }, "A new column"), ...columns.map((it) => h("option", { value: it.name }, it.name)));
  const [name, description, lookFor] = [h("input", { required: "" }), h("input", { dir: "auto" }), h("input", { dir: "auto" })];
  const type = h("select", {}, ...Object.entries(TYPES).map(([value, label]) => h("option", { value }, label)));
  const chosen = () => columns.find((it) => it.name === which.value);
  which.addEventListener("change", () => {
    const column = chosen();
    [name.value, description.value, lookFor.value, type.value] = [column?.name ?? "", column?.description ?? "", column?.look_for ?? "", column?.type ?? "text"];
    name.readOnly = Boolean(column);
  });
  const submit = attempt(alert, () => {
    const column = { ...chosen(), name: name.value.trim(), description: description.value.trim(), look_for: lookFor.value.trim(), type: type.value };
    if (!chosen() && columns.some((it) => it.name === column.name)) throw new Error(`There is a column ${column.name} already. Choose it to reword it.`);
    return propose({ column: [task, column], change: `${chosen() ? "Reword" : "Add"} the column ${column.name}. ${column.description}`.trim() });
  });
  const fields = { "Which": which, "Name": name, "Type": type, "What it holds": description, "Words likely to stand near it": lookFor };
  const labels = Object.entries(fields).map(([label, field]) => h("label", {}, label, field));
  const form = h("form", { class: "column-form", submit }, ...labels, h("button", { class: "action" }, "See what it costs"), alert);
  return h("details", {}, h("summary", {}, `Add or reword a column of ${task}`), form);
}

/** @param {string} run @param {Controls["proposeRerun"]} propose */
export function changeView(run, propose) {
  const columns = h("div", { class: "stack" });
  const element = card("Change", null, h("div", { class: "stack inset change" }, wordsForm(run, propose), columns));

  /** @param {RunReport} report @param {TableOutline[]} tables */
  function update({ status, tasks }, tables) {
    element.hidden = tasks.length === 0 || !["completed", "partial", "failed"].includes(status);
    fill(columns, tables, () => tables.map((table) => columnForm(table, propose)));
  }
  return { element, update };
}
