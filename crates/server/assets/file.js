// The report file: one run, read from the JSON that is embedded beside this script.

import { h } from "taskloom/view/dom.js";
import { parseJson } from "taskloom/view/format.js";
import { runView } from "taskloom/view/run.js";
import { callsHolding } from "taskloom/view/search.js";

/** @param {string} name */
const embedded = (name) => parseJson(document.getElementById(name)?.textContent ?? "");

/** @type {Results & { report: RunReport, steps: Record<string, Step[]>, written_ms: number, cells: Record<string, TableCells> }} */
const run = embedded("run");
const steps = new Map(Object.entries(run.steps));

/** @param {string} name */
async function download(name) {
  const base64 = new Map(Object.entries(embedded("downloads"))).get(name);
  if (base64 === undefined) throw new Error("This report does not hold that file.");
  return new Blob([Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))]);
}

/** By table, by document, and by page and quote. @type {Record<string, Record<string, Record<string, MarkedText> | undefined>> | undefined} */
let surroundings;

/** @param {string} task @param {Lookup} lookup */
async function text(task, { item, page, words }) {
  surroundings ??= embedded("surroundings");
  return surroundings?.[task][item]?.[`${page ?? 0} ${words}`] ?? { pages: [], places: 0 };
}

const fileView = runView({
  snapshotMs: run.written_ms,
  steps: async (task) => steps.get(task) ?? [],
  calls: async (words) => callsHolding(words, steps),
  cells: async (task) => run.cells[task],
  text,
  rows: (task, format) => download(`${format}/${task}`),
  file: (path) => download(`file/${path}`),
});

document.body.append(h("main", {}, fileView.element));
fileView.update(run.report, run, run.written_ms);
