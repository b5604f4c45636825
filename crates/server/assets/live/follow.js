// Keeps the view of one run up to date. The service only says when to read the report again, so the
// fold from events to a report exists once, in Rust.

import { alertLine, showError } from "taskloom/view/actions.js";
import { fragment, h, pause } from "taskloom/view/dom.js";
import { messages, notify } from "taskloom/view/messages.js";
import { runView } from "taskloom/view/run.js";
import { ServiceError, get, getFile, post, startRun, url } from "taskloom/live/api.js";
import { changeView } from "taskloom/live/change.js";
import { rerunPanel } from "taskloom/live/rerun.js";

/** How often a run that is under way is asked for news. */
const POLL_MS = 250;
/** How often clocks move on, and a stopped run, a hidden tab or a lost service is asked for news. */
const TICK_MS = 1000;
/** How many texts and pictures of documents are kept, for going back and for fetching ahead. */
const KEPT_LOOKUPS = 12;

/** Gives a function that looks words up in a document, and does not ask again for what it has just had. */
function recentLookups() {
  /** @type {Map<string, ReturnType<typeof post>>} */
  const recent = new Map();
  /** @param {string} address @param {Lookup} lookup */
  return (address, lookup) => {
    const key = JSON.stringify([address, lookup]);
    const reply = recent.get(key) ?? post(address, lookup);
    recent.delete(key);
    recent.set(key, reply);
    reply.catch(() => recent.delete(key));
    if (recent.size > KEPT_LOOKUPS) recent.delete([...recent.keys()][0]);
    return reply;
  };
}

/** @param {string} id @param {AbortSignal} signal @param {() => void} changed @returns {Host} */
function hostOf(id, signal, changed) {
  /** @param {string} address @param {object} [body] */
  const send = (address, body) => post(address, body).finally(changed);
  /** If somebody else was first, the card that could say so is about to go. @param {string} what @param {string} address @param {object} body */
  const respond = (what, address, body) =>
    send(address, body).catch((error) => {
      if (!(error instanceof ServiceError && [404, 409].includes(error.status))) throw error;
      notify(`Your ${what} had no effect: ${error.message}`);
    });
  const lookUp = recentLookups();
  const rerun = rerunPanel(id);
  return {
    signal,
    steps: (task) => get(url`v1/runs/${id}/tasks/${task}/steps`),
    calls: async (words) => new Map(Object.entries(await get(url`page/runs/${id}/calls?words=${words}`))),
    rows: (task, format) => getFile(url`v1/runs/${id}/tasks/${task}/rows?format=${format}`),
    file: (path) => getFile(url`page/runs/${id}/files/${path}`),
    async cells(task) {
      const [cells, review] = await Promise.all(["cells", "review"].map((part) => get(url`v1/runs/${id}/tasks/${task}/${part}`)));
      return { cells, review };
    },
    text: (task, lookup) => lookUp(url`page/runs/${id}/tasks/${task}/text`, lookup),
    picture: (task, page, lookup) => lookUp(url`page/runs/${id}/tasks/${task}/pages/${page}`, lookup),
    controls: {
      panel: rerun.element,
      change: changeView(id, rerun.propose),
      proposeRerun: rerun.propose,
      decide({ id: approval, tool, task }, decision, reason) {
        const what = `${decision === "deny" ? "denial" : "approval"} of ${tool} in ${task}`;
        return respond(what, url`v1/runs/${id}/approvals/${approval}`, reason ? { decision, reason } : { decision });
      },
      answer: (question, answer) => respond(`answer "${answer}"`, url`v1/runs/${id}/questions/${question.id}`, { answer }),
      decideCell: (task, { item, row, column }, verdict) => post(url`v1/runs/${id}/tasks/${task}/decisions`, { item, row, column, ...verdict }),
      steer: (command) => send(url`v1/runs/${id}/${command}`),
      undoOutlook: () => get(url`page/runs/${id}/undo`),
      undo: () => send(url`v1/runs/${id}/undo`),
      forget: (memory) => post(url`page/runs/${id}/memories/${memory}/forget`),
      followUp: (goal) => startRun({ goal, after: id }),
    },
  };
}

/**
 * @param {string} name An id, a prefix or `last`. It is resolved once, so that every command goes to
 *   the run that is on the screen.
 * @param {AbortSignal} signal Ends all work on this run.
 * @param {() => void} onStatus Told when the run's status changes.
 */
export function followRun(name, signal, onStatus) {
  const alert = alertLine();
  const element = h("div");
  messages.prepend(alert);
  signal.addEventListener("abort", () => alert.remove());
  /** @type {ReturnType<typeof runView> | undefined} */
  let view;
  /** @type {Pulse} */
  let seen = { run_id: name, status: "running", position: 0, delay: null, newest: null };
  /** @type {RunReport | undefined} */
  let report;
  /** @type {Omit<Results, "newer">} */
  let results = { answer: null, files: [], comparison: null, tables: [], answers: [], forgotten: [] };
  /** @type {string | null} */
  let newer = null;
  let resultsOf = "";
  let drawnAt = 0;
  let wake = () => {};

  /** @param {string} run */
  function open(run) {
    const parameters = fragment();
    parameters.set("run", run);
    history.replaceState(null, "", `#${parameters}`);
    element.dataset.run = run;
    const opened = runView(hostOf(run, signal, () => wake()));
    element.append(opened.element);
    return opened;
  }

  /** @param {string} run */
  async function readReport(run) {
    /** @type {RunReport} */
    const next = await get(url`v1/runs/${run}`);
    const key = JSON.stringify([next.answer, next.files, next.finished_ms, next.status]);
    if (key !== resultsOf) results = await get(url`page/runs/${run}/results`);
    resultsOf = key;
    return next;
  }

  async function refresh() {
    /** @type {Pulse} */
    const pulse = await get(url`page/runs/${seen.run_id}/pulse?position=${seen.position}`);
    const isNews = pulse.position !== seen.position || pulse.status !== seen.status;
    if (isNews || !report) report = await readReport(pulse.run_id);
    const hasNewRuns = pulse.newest !== seen.newest;
    if (hasNewRuns) newer = await get(url`page/runs/${pulse.run_id}/newer`);
    if (signal.aborted) return;
    const isFirst = !view;
    view ??= open(pulse.run_id);
    if (pulse.status !== seen.status || seen.position === 0) onStatus();
    const isTickDue = pulse.status === "running" && Date.now() - drawnAt >= TICK_MS;
    if (isNews || isTickDue || hasNewRuns || pulse.delay !== seen.delay) view.update(report, { ...results, newer }, (drawnAt = Date.now()), pulse.delay);
    // The button that started the run has gone.
    if (isFirst && document.activeElement === document.body) view.focus();
    seen = pulse;
    alert.textContent = "";
  }

  void (async () => {
    while (!signal.aborted) {
      const began = Date.now();
      const woken = new Promise((resolve) => (wake = () => resolve(null)));
      try {
        await refresh();
      } catch (error) {
        showError(alert, error);
        if (error instanceof ServiceError && error.status === 404) return;
      }
      const isLively = seen.status === "running" && !document.hidden && !alert.textContent;
      // A large report is read less often, so that the page stays responsive.
      await Promise.race([woken, pause(isLively ? Math.max(POLL_MS, Date.now() - began) : TICK_MS)]);
    }
  })();
  return element;
}
