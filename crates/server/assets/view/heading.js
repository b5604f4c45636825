// The run as a whole: its goal, totals and notices, and what can be done with it now.

import { action, alertLine, settle } from "taskloom/view/actions.js";
import { taskLinks } from "taskloom/view/detail.js";
import { fill, h } from "taskloom/view/dom.js";
import { badge, cost, count, counted, duration, figures, moment, textOf, tokens } from "taskloom/view/format.js";
/** @import { Analysis } from "taskloom/view/analysis.js" */

const MAX_NOTICES = 20;

/** Only what can work. Resuming keeps a failed task's outcome, and a rerun redoes it. @param {RunReport} report */
function commandsFor({ status, tasks, approvals, questions, projected, change_of }) {
  if (change_of) return ["Make the change"];
  const hasWorkLeft = tasks.some((task) => task.status === "pending") || tasks.every((task) => task.status === "completed");
  const byStatus = {
    running: ["Cancel run"],
    paused: approvals.length + questions.length > 0 ? ["Cancel run"] : ["Resume", "Cancel run"],
    interrupted: ["Resume", "Cancel run"],
    cancelled: ["Resume", "Rerun"],
    failed: hasWorkLeft ? ["Resume", "Rerun"] : ["Rerun"],
    partial: projected ? ["Do the rest"] : hasWorkLeft ? ["Resume", "Rerun"] : ["Rerun"],
    completed: ["Rerun"],
  };
  return byStatus[status];
}

/** @param {Analysis} run */
function totalsOf({ report: { tasks, usage, saved, projected, pauses, cells }, length }) {
  const done = tasks.filter((task) => task.status === "completed").length;
  const reused = tasks.filter((task) => task.reused).length;
  const allCells = Object.values(cells ?? {}).reduce((/** @type {number} */ sum, number) => sum + (number ?? 0), 0);
  const paused = pauses.reduce((sum, [from, to]) => sum + to - from, 0);
  return {
    "Tasks done": `${count(done)} of ${count(tasks.length)}`,
    "Cells with a value": allCells > 0 && `${count(allCells - (cells?.not_stated ?? 0) - (cells?.doubtful ?? 0))} of ${count(allCells)}`,
    "Time": duration(length),
    "Paused": paused > 0 && duration(paused),
    "Model calls": count(usage.model_calls),
    "Tokens": tokens(usage),
    "Cost": usage.cost_usd !== null && cost(usage),
    "Tasks reused": reused > 0 && count(reused),
    "Tokens saved": saved.model_calls > 0 && tokens(saved),
    "Cost saved": saved.cost_usd !== null && cost(saved),
    "Tokens for all items": projected !== null && tokens(projected),
    "Cost for all items": projected !== null && projected.cost_usd !== null && cost(projected),
  };
}

/** What a run that is under way is waiting for. @param {RunReport} report @param {string | null} delay */
function activityOf({ status, tasks, questions }, delay) {
  if (status !== "running") return "";
  if (delay) return `Waiting to ask the model again: ${delay}`;
  if (tasks.length === 0 && questions.length === 0) return "Waiting for the planner's model to reply, or for a turn in the queue.";
  const isOpen = (/** @type {TaskReport} */ task) => ["pending", "running", "waiting"].includes(task.status);
  return tasks.length === 0 || tasks.some(isOpen) ? "" : "Waiting for the model to write the answer.";
}

/** @param {Analysis} run @param {string[]} unverified @param {string[]} tables */
function noticesOf(run, unverified, tables) {
  const { error, status, denials, warnings } = run.report;
  // A table shows its own doubtful cells.
  const doubts = run.report.doubts.filter(({ task, kind }) => kind !== "unfounded" || !tables.includes(task ?? ""));
  const caution = { class: "notice", "data-status": "waiting" };
  const denied = denials.slice(0, MAX_NOTICES).map(({ task, tool, path, reason }) =>
    h("p", { class: "notice", "data-status": "failed" }, h("b", {}, "Denied: "), h("code", {}, tool), path && ` of ${path}`, " in ", taskLinks([task], run), reason && ` ${reason}`),
  );
  const isDenial = (/** @type {string} */ warning) => denials.some(({ tool }) => warning.includes(`a call of ${tool} was denied`));
  return [
    error && h("p", { class: "notice", "data-status": status }, error),
    ...denied,
    ...doubts.slice(0, MAX_NOTICES).filter(({ message }) => !error?.includes(message)).map(({ task, item, message }) =>
      h("p", caution, h("b", {}, "In doubt: "), task && taskLinks([task], run), ` ${[textOf(item), message].filter(Boolean).join(": ")}`),
    ),
    denials.length > MAX_NOTICES && h("p", caution, `${count(denials.length - MAX_NOTICES)} more calls were denied.`),
    ...warnings.filter((warning) => !isDenial(warning)).map((warning) => h("p", caution, h("b", {}, "Warning: "), warning)),
    unverified.length > 0 && h("p", caution, h("b", {}, "Unverified: "), "no tool call backs ", taskLinks(unverified, run)),
  ];
}

/** @param {Host} host */
export function headingView({ controls, snapshotMs }) {
  const state = h("span", { role: "status" });
  const origin = h("span", { class: "origin" });
  const waiting = h("button", { class: "chip", "data-status": "waiting", click: () => document.querySelector(".approval")?.scrollIntoView({ block: "center" }) });
  const commands = h("span", { class: "tools" });
  const goal = h("h1", { dir: "auto", tabindex: "-1" });
  const totals = h("div");
  const activity = h("p", { class: "notice", "data-status": "running" });
  const alert = alertLine();
  const notices = h("div", { class: "stack" });
  const bar = h("div", { class: "byline" }, state, origin, waiting, commands);
  const newerRun = h("p", { class: "notice", "data-status": "waiting" });
  // What takes the focus is scrolled clear of the bar, however many lines that has.
  new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`)).observe(bar);
  const element = h("header", { class: "stack" }, newerRun, goal, totals, alert, activity, notices);

  /** @param {string} command @param {RunReport} report */
  function run(command, { change_of, goal: change }) {
    if (command === "Cancel run" || command === "Resume") return controls?.steer(command === "Resume" ? "resume" : "cancel");
    return change_of ? controls?.proposeRerun({ change }, change_of) : controls?.proposeRerun({});
  }

  /** @param {string} id */
  const linkTo = (id) => (controls ? h("a", { href: `#${new URLSearchParams({ run: id })}` }, id) : h("code", {}, id));

  /** @param {RunReport} report */
  function originOf({ run_id, started_ms, rerun_of }) {
    const earlier = rerun_of && linkTo(rerun_of);
    return [h("code", {}, run_id), ` · ${moment(started_ms)}`, earlier && " · repeats ", earlier, snapshotMs ? ` · saved ${moment(snapshotMs)}` : null];
  }

  /** @param {Analysis} analysis @param {Results} results @param {string | null} delay */
  function update(analysis, { newer, tables }, delay) {
    const { report } = analysis;
    fill(newerRun, newer, () => (newer ? ["A newer run of this exists: ", linkTo(newer)] : []));
    const wasLive = snapshotMs && (report.status === "running" || report.status === "paused");
    fill(state, report.status, () => [badge(report.status, wasLive ? `${report.status} when this was saved` : report.status)]);
    fill(origin, report.run_id, () => originOf(report));
    fill(goal, report.goal, () => [report.goal || "A plan without a goal"]);
    const values = totalsOf(analysis);
    fill(totals, values, () => [figures(values)]);
    activity.textContent = snapshotMs ? "" : activityOf(report, delay);
    const open = report.approvals.length + report.questions.length;
    waiting.hidden = open === 0;
    waiting.textContent = `${counted(open, "answer")} needed`;

    const offered = controls ? commandsFor(report) : [];
    const hadFocus = commands.contains(document.activeElement);
    fill(commands, offered, () => {
      if (commands.hasChildNodes()) settle(commands);
      return offered.map((command) => action(command, alert, () => run(command, report)));
    });
    if (hadFocus && !commands.contains(document.activeElement)) goal.focus();

    const unverified = report.tasks.filter((task) => task.unverified).map((task) => task.id);
    const reviewed = tables.map(({ task }) => task);
    fill(notices, [report.error, report.doubts, report.warnings, report.denials, unverified, reviewed], () => noticesOf(analysis, unverified, reviewed));
  }
  return { bar, element, goal, update };
}
