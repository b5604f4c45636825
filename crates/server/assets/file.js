// The report file: one run, read from the JSON that is embedded beside this script.

import { h } from "taskloom/view/dom.js";
import { parseJson } from "taskloom/view/format.js";
import { runView } from "taskloom/view/run.js";
import { callsHolding } from "taskloom/view/search.js";

/** @param {string} base64 */
const blobOf = (base64) => new Blob([Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))]);

/** One part of the data. A large one is compressed. @param {string} name */
async function read(name) {
  const element = document.getElementById(name);
  const text = element?.textContent ?? "";
  if (element?.getAttribute("type") !== "application/gzip") return parseJson(text);
  return parseJson(await new Response(blobOf(text).stream().pipeThrough(new DecompressionStream("gzip"))).text());
}

/** @type {Map<string, Promise<any>>} */
const parts = new Map();

/** @param {string} name */
function embedded(name) {
  if (!parts.has(name)) parts.set(name, read(name));
  return parts.get(name);
}

/** @type {Results & { report: RunReport, step_parts: string[][], written_ms: number }} */
const run = await embedded("run");

/** @param {string} task @returns {Promise<Step[]>} */
async function steps(task) {
  const index = run.step_parts.findIndex((tasks) => tasks.includes(task));
  return index < 0 ? [] : (await embedded(`steps-${index}`))[task];
}

/** It keeps no part, since all of them may not fit. @param {string} words */
async function calls(words) {
  const found = [];
  for (const index of run.step_parts.keys()) found.push(...callsHolding(words, new Map(Object.entries(await read(`steps-${index}`)))));
  return new Map(found);
}

/** @param {string} name */
async function download(name) {
  const base64 = new Map(Object.entries(await embedded("downloads"))).get(name);
  if (base64 === undefined) throw new Error("This report does not hold that file.");
  return blobOf(base64);
}

/** @param {string} part @param {string} task */
const ofTable = (part, task) => embedded(`${part}-${run.tables.findIndex((table) => table.task === task)}`);

const fileView = runView({
  snapshotMs: run.written_ms,
  steps,
  calls,
  cells: async (task) => ofTable("cells", task),
  text: async (task, { item, page, words }) => (await ofTable("surroundings", task))[item]?.[`${page ?? 0} ${words}`] ?? { pages: [], places: 0 },
  rows: (task, format) => download(`${format}/${task}`),
  file: (path) => download(`file/${path}`),
});

document.body.append(h("main", {}, fileView.element));
fileView.update(run.report, run, run.written_ms);
