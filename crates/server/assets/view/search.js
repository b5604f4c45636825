// Finding words in a run. Letter case, commas and line breaks do not count, so that 16136 finds 16,136.

import { textOf } from "taskloom/view/format.js";

/** @param {string} text */
export const plain = (text) => text.toLowerCase().replaceAll(",", "").replace(/\s+/g, " ").trim();

/** @type {WeakMap<TaskReport, string>} */
const texts = new WeakMap();

/** @param {TaskReport} task @param {string} words Already plain. */
export function taskHolds(task, words) {
  const parts = () => [task.id, task.agent, task.instruction, task.item, task.output, task.error];
  if (!texts.has(task)) texts.set(task, plain(parts().map(textOf).join("\n")));
  return texts.get(task)?.includes(words) ?? false;
}

/** The tool call or the attached file in a step that holds the words. @param {Step} step @param {string} words Already plain. */
export function sourceOf(step, words) {
  if (step.type === "tool") return plain(`${step.arguments}\n${step.result}`).includes(words) ? `${step.tool} ${step.arguments.slice(0, 200)}` : undefined;
  const files = step.type === "prompt" ? step.text.matchAll(/<data source="(file [^"]*)">(.*?)<\/data>/gs) : [];
  return [...files].find(([, , content]) => plain(content).includes(words))?.[1];
}

/** For each task, its first such source. @param {string} words @param {Map<string, Step[]>} steps */
export function callsHolding(words, steps) {
  /** @type {Map<string, string>} */
  const found = new Map();
  for (const [task, own] of steps) {
    const source = own.map((step) => sourceOf(step, plain(words))).find(Boolean);
    if (source) found.set(task, source);
  }
  return found;
}
