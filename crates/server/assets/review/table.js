// A table task, to be checked and signed off: its counts, its queues, its cells and their panel.

import { MEANINGS, isDecided, keyOf, statusWords } from "taskloom/review/cells.js";
import { gridView } from "taskloom/review/grid.js";
import { cellPanel } from "taskloom/review/panel.js";
import { QUEUE_NAMES, queuesView } from "taskloom/review/queues.js";
import { action, alertLine, copyButton, downloadButtons, showError } from "taskloom/view/actions.js";
import { card, fill, h, keyedList } from "taskloom/view/dom.js";
import { count, counted, sign } from "taskloom/view/format.js";

/** @param {Host} host @param {TableOutline} outline @param {() => void} opening Told before the panel opens. */
function tableView(host, outline, opening) {
  const { task, columns } = outline;
  /** @type {Cell[]} */
  let cells = [];
  /** @type {TableReview} */
  let review = { attention: [], sample: [], accuracy: [], pending: 0 };
  /** The documents that the run never came to. @type {Set<unknown>} */
  let leftOut = new Set();
  /** @type {string | null} */
  let selected = null;
  /** As it was when it was begun, so that Previous leads back to a verdict. @type {{ name: string, keys: string[] } | null} */
  let queue = null;
  let status = "";
  let turn = 0;

  const alert = alertLine();
  const words = h("input", { type: "search", placeholder: "Filter rows", "aria-label": "Filter rows", input: draw });
  const names = columns.map(({ name }) => h("option", { value: name }, name));
  const column = h("select", { "aria-label": "Column", change: close }, h("option", { value: "" }, "All columns"), ...names);
  const counts = h("div", { class: "chips inset", role: "group", "aria-label": "Filter by status" });
  const pending = h("div");
  const unread = h("p", { class: "note" });
  const grid = gridView(outline, (key) => select(key, queue?.keys.includes(key) ? queue : null));
  const queues = queuesView(begin);
  const panel = cellPanel(host, outline, { step, close, decide });
  const tools = h("div", { class: "tools" }, words, column, copyButton(alert, grid.asText), ...downloadButtons(host, task, alert));
  const element = card(`Table ${task}`, tools, alert, queues.element, pending, counts, ...grid.elements, unread);
  element.addEventListener("keydown", panel.press);

  /** @param {string} name */
  const chip = (name) => h("button", { class: "chip", "data-status": name, click: () => ((status = status === name ? "" : name), draw()) });
  const showChips = keyedList(counts, (name) => name, chip);
  /** @param {Cell | CellId} cell */
  const isInColumn = (cell) => !column.value || cell.column === column.value;
  const openKeys = () => ({ attention: review.attention.filter(isInColumn).map(keyOf), sample: review.sample.filter(isInColumn).map(keyOf) });
  /** @param {string | null | undefined} key */
  const cellAt = (key) => (key ? cells.find((cell) => keyOf(cell) === key) : undefined);

  function position() {
    if (!queue) return "";
    const decided = new Set(cells.filter(isDecided).map(keyOf));
    const left = queue.keys.filter((key) => !decided.has(key)).length;
    return `${queue.name}: ${count(queue.keys.indexOf(selected ?? "") + 1)} of ${count(queue.keys.length)}, ${left > 0 ? `${count(left)} left` : "all decided"}`;
  }

  function draw() {
    const byStatus = Map.groupBy(cells.filter(isInColumn), (cell) => String(cell.status));
    const statuses = Object.keys(MEANINGS).filter((name) => byStatus.has(name) || name === status);
    showChips(statuses).forEach((button, place) => {
      const text = `${count(byStatus.get(statuses[place])?.length ?? 0)} ${statusWords(statuses[place])}`;
      fill(button, text, () => [sign(), text]);
      button.ariaPressed = String(statuses[place] === status);
    });
    queues.update(openKeys(), review.accuracy.filter((it) => !column.value || it.column === column.value));
    const { controls } = host;
    fill(pending, review.pending, () => [
      review.pending > 0 && h("p", { class: "notice pending", "data-status": "running" },
        `This run's answer, files and downloads lack the decisions on ${counted(review.pending, "cell")}.`,
        controls && action("Rerun with them", alert, () => controls.proposeRerun({}))),
    ]);
    unread.textContent = leftOut.size > 0 ? `This run did not come to ${counted(leftOut.size, "more document")}.` : "";
    grid.update({ cells, selected, filter: { words: words.value, status, column: column.value } });
    panel.update(cellAt(selected), position());
  }

  async function load() {
    const own = ++turn;
    try {
      const found = await host.cells(task);
      if (own !== turn) return;
      [cells, review, alert.textContent] = [found.cells.filter((cell) => !leftOut.has(cell.item)), found.review, ""];
      draw();
    } catch (error) {
      showError(alert, error);
    }
  }

  /** @param {string} key @param {typeof queue} within */
  function select(key, within) {
    const wasInGrid = grid.elements[0].contains(document.activeElement);
    if (selected === null) opening();
    [selected, queue] = [key, within];
    draw();
    grid.current()?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (wasInGrid) grid.current()?.focus({ preventScroll: true });
    const coming = cellAt(neighbour(1));
    if (coming) panel.prepare(coming);
  }

  /** @param {number} by */
  function neighbour(by) {
    const keys = queue?.keys ?? grid.keys();
    return keys[keys.indexOf(selected ?? "") + by];
  }

  /** @param {number} by */
  function step(by) {
    if (neighbour(by)) select(neighbour(by), queue);
  }

  /** @param {keyof typeof QUEUE_NAMES} name */
  function begin(name) {
    const keys = openKeys()[name];
    select(keys[0], { name: QUEUE_NAMES[name], keys });
    panel.element.focus({ preventScroll: true });
  }

  function close() {
    const [last, hadFocus] = [grid.current(), panel.element.contains(document.activeElement)];
    [selected, queue] = [null, null];
    draw();
    if (hadFocus) (last?.isConnected ? last : words).focus();
  }

  /** @param {Cell} cell @param {CellVerdict} verdict */
  async function decide(cell, verdict) {
    const decided = await host.controls?.decideCell(task, cell, verdict);
    cells = cells.map((other) => (decided && keyOf(other) === keyOf(cell) ? decided : other));
    void load();
    draw();
    if (!queue || selected !== keyOf(cell) || verdict.action === "take_back") return;
    // Cells that were passed over come up again at the end.
    const [at, open] = [queue.keys.indexOf(selected), new Set(cells.filter((it) => !isDecided(it)).map(keyOf))];
    const next = [...queue.keys.slice(at), ...queue.keys.slice(0, at)].find((key) => open.has(key));
    if (next) select(next, queue);
  }

  // A colleague, or a command, may have decided cells meanwhile.
  if (host.controls) addEventListener("focus", load, { signal: host.signal });
  let loadedFor = "";

  /** @param {RunReport} report */
  function update(report) {
    const items = report.tasks.filter((it) => it.item_of === task);
    leftOut = new Set(items.filter((it) => it.status !== "completed" && it.status !== "failed").map((it) => it.item));
    const progress = `${report.status} ${report.finished_ms}`;
    if (progress !== loadedFor) void load();
    loadedFor = progress;
  }
  return { element, panel: panel.element, update, close };
}

/** All of a run's table tasks. One panel is open at a time. @param {Host} host @param {() => void} opening */
export function reviewView(host, opening) {
  const element = h("div", { class: "stack" });
  const panels = h("div", { class: "panels" });
  /** @type {Map<string, ReturnType<typeof tableView>>} */
  const views = new Map();
  const close = () => views.forEach((view) => view.panel.hidden || view.close());
  /** @param {TableOutline} outline */
  function viewOf(outline) {
    const view = views.get(outline.task) ?? tableView(host, outline, () => (close(), opening()));
    views.set(outline.task, view);
    return view;
  }
  const showTables = keyedList(element, ({ task }) => task, (/** @type {TableOutline} */ it) => viewOf(it).element);
  const showPanels = keyedList(panels, ({ task }) => task, (/** @type {TableOutline} */ it) => viewOf(it).panel);

  /** @param {RunReport} report @param {TableOutline[]} tables */
  function update(report, tables) {
    showTables(tables);
    showPanels(tables);
    for (const outline of tables) viewOf(outline).update(report);
  }
  return { element, panels, update, close };
}
