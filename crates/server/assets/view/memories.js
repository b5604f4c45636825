// What the run was told of earlier runs, and a way to forget each.

import { action, alertLine } from "taskloom/view/actions.js";
import { card, fill, h } from "taskloom/view/dom.js";

/** @param {Host} host */
export function memoriesView({ controls }) {
  const list = h("div", { class: "stack inset given" });
  const alert = alertLine();
  const element = card("Memories it was given", null, list, alert);
  /** @type {Set<string>} */
  const forgotten = new Set();
  /** @type {ToldMemory[]} */
  let told = [];

  /** @param {ToldMemory} memory */
  function entry({ id, text }) {
    if (forgotten.has(id)) return h("p", { dir: "auto" }, h("s", {}, text), " Forgotten: no later run is told it.");
    const forget = async () => {
      // One entry takes along those that repeat it.
      update(told, (await controls?.forget(id)) ?? []);
      list.focus();
    };
    return h("div", { class: "tools" }, h("p", { dir: "auto" }, text), controls && action("Forget", alert, forget));
  }

  /** @param {ToldMemory[]} memories @param {string[]} gone */
  function update(memories, gone) {
    told = memories;
    for (const id of gone) forgotten.add(id);
    element.hidden = told.length === 0;
    fill(list, [told, [...forgotten]], () => told.map(entry));
  }
  list.tabIndex = -1;
  return { element, update };
}
