// What follows from a report: each task's depth and span of time, and the critical path. Nothing
// here recurses along dependencies, because a chain can be thousands of tasks long.

import { count } from "taskloom/view/format.js";

/** @typedef {ReturnType<typeof analyse>} Analysis */

/**
 * @param {RunReport} report
 * @param {number} now
 * @param {Comparison | null} comparison
 */
export function analyse(report, now, comparison) {
  report = { ...report, tasks: withChanges(report.tasks, comparison) };
  const byId = new Map(report.tasks.map((task) => [task.id, task]));
  /** The items of each task, or the tasks of its sub-plan. */
  const items = Map.groupBy(report.tasks, (task) => task.item_of ?? task.parent);
  const planned = items.get(null) ?? [];
  // A plan that is still being written can name a task that has not arrived yet.
  const needs = new Map(planned.map((task) => [task.id, task.depends_on.filter((id) => byId.has(id))]));
  const depths = depthsOf(needs);

  const latest = report.tasks.reduce(
    (time, task) => Math.max(time, task.finished_ms ?? task.started_ms ?? 0),
    report.started_ms,
  );
  const end = Math.max(latest, report.status === "running" ? now : (report.finished_ms ?? 0));
  /** @param {TaskReport} task */
  const endOf = (task) => task.finished_ms ?? end;
  /** How long the run had been at work at a moment. @param {number} ms */
  const clock = (ms) => report.pauses.reduce((time, [from, to]) => time - Math.max(0, Math.min(ms, to) - from), ms - report.started_ms);
  const length = report.status === "running" || report.active_ms === 0 ? clock(end) : report.active_ms;
  /** @param {TaskReport} task */
  const timeOf = (task) => (task.started_ms === null ? null : Math.max(0, clock(endOf(task)) - clock(task.started_ms)));

  /** Of the tasks that ran, the last to end; within a millisecond, the deepest. @param {string[]} ids */
  function lastToEnd(ids) {
    const ran = ids.flatMap((id) => byId.get(id) ?? []).filter((task) => task.started_ms !== null);
    const depth = (/** @type {TaskReport} */ task) => depths.get(task.id) ?? 0;
    return ran.sort((a, b) => endOf(b) - endOf(a) || depth(b) - depth(a)).at(0);
  }

  /** @type {Set<string>} */
  const critical = new Set();
  let task = lastToEnd([...needs.keys()]);
  while (task && !critical.has(task.id)) {
    critical.add(task.id);
    task = lastToEnd((items.get(task.id) ?? []).map(({ id }) => id)) ?? lastToEnd(task.depends_on);
  }
  return { report, byId, planned, items, needs, depths, critical, clock, length, timeOf, ...wholes(items) };
}

/**
 * A rerun of an old run takes results from later ones too, and those are not what the old run had.
 * @param {TaskReport[]} tasks
 * @param {Comparison | null} comparison
 * @returns {RunTask[]}
 */
function withChanges(tasks, comparison) {
  const changed = new Set(comparison?.tasks.map(({ task, item }) => JSON.stringify([task, item])));
  const changedWholes = new Set(comparison?.tasks.map(({ task }) => task));
  /** @param {TaskReport} task */
  const differs = ({ id, item_of, item }) => changedWholes.has(id) || changed.has(JSON.stringify([item_of, item]));
  return tasks.map((task) => (task.reused && differs(task) ? { ...task, reused: false, is_changed: true } : task));
}

/** What a task comes to with all that is inside it. @param {Map<string | null, TaskReport[]>} items */
function wholes(items) {
  /** @param {TaskReport} task */
  const itemsOf = (task) => (items.get(task.id)?.[0].item_of ? (items.get(task.id) ?? []) : []);
  /** @param {TaskReport} task @param {TaskStatus} status */
  const tally = (task, status) => (items.get(task.id) ?? []).filter((inner) => inner.status === status).length;

  /** @param {TaskReport} task @returns {Usage} */
  const usageOf = (task) => (items.get(task.id) ?? []).map(usageOf).reduce(added, task.usage);

  /** Such as "198 of 200, 2 failed". @param {TaskReport} task */
  function progressOf(task) {
    const [all, failed] = [items.get(task.id)?.length, tally(task, "failed")];
    return all ? `${count(tally(task, "completed"))} of ${count(all)}${failed > 0 ? `, ${count(failed)} failed` : ""}` : null;
  }

  /** A fan-out completes whatever becomes of its items, but must not look as if all went well. @param {TaskReport} task */
  function statusOf(task) {
    const done = tally(task, "completed");
    if (task.status !== "completed" || done >= itemsOf(task).length) return task.status;
    return done === 0 ? "failed" : "partial";
  }
  return { itemsOf, usageOf, progressOf, statusOf };
}

/** @param {Usage} a @param {Usage} b @returns {Usage} */
function added(a, b) {
  return {
    model_calls: a.model_calls + b.model_calls,
    input_tokens: a.input_tokens + b.input_tokens,
    output_tokens: a.output_tokens + b.output_tokens,
    cached_tokens: a.cached_tokens + b.cached_tokens,
    cache_write_tokens: a.cache_write_tokens + b.cache_write_tokens,
    cost_usd: a.cost_usd === null ? b.cost_usd : a.cost_usd + (b.cost_usd ?? 0),
    estimated: a.estimated || b.estimated,
  };
}

/**
 * For each node, the length of the longest chain of nodes that it needs.
 * @param {Map<string, string[]>} needs
 */
export function depthsOf(needs) {
  const dependants = reversed(needs);
  const unmet = new Map([...needs].map(([id, needed]) => [id, needed.length]));
  const depths = new Map([...unmet].filter(([, left]) => left === 0).map(([id]) => [id, 0]));
  // The loop also visits what it adds, level by level.
  for (const [id, depth] of depths) {
    for (const next of dependants.get(id) ?? []) {
      const left = (unmet.get(next) ?? 0) - 1;
      unmet.set(next, left);
      if (left === 0) depths.set(next, depth + 1);
    }
  }
  return depths;
}

/**
 * For each node, the nodes that need it.
 * @param {Map<string, string[]>} needs
 */
export function reversed(needs) {
  /** @type {Map<string, string[]>} */
  const dependants = new Map([...needs.keys()].map((id) => [id, []]));
  for (const [id, needed] of needs) for (const other of needed) dependants.get(other)?.push(id);
  return dependants;
}
