// The panel beside a table: one cell, its document, and a person's verdict on it.

import { MEANINGS, givenOf, isDecided, keyOf, quotesOf, statusBadge, valueText } from "taskloom/review/cells.js";
import { correctionForm } from "taskloom/review/correction.js";
import { sourceView } from "taskloom/review/source.js";
import { alertLine, showError } from "taskloom/view/actions.js";
import { fill, h } from "taskloom/view/dom.js";
import { moment } from "taskloom/view/format.js";

/** @param {Cell} cell @param {{ quote: string, page: number | null }} [quoted] @returns {Lookup} */
const lookupOf = (cell, quoted = quotesOf(cell)[0]) => ({ item: cell.item, words: quoted?.quote ?? "", is_quote: true, page: quoted?.page ?? null });

/** @param {unknown} value */
const stated = (value) => h("b", { dir: "auto" }, valueText(value) || "not stated");

/** @param {Cell} cell */
function historyOf(cell) {
  const { earlier_decision: earlier, decided_ms, status } = cell;
  return [
    earlier && h("p", { class: "notice", "data-status": "waiting" }, `On ${moment(earlier.time_ms)} it was ${earlier.status} as `, stated(earlier.value), ". The document or the column has changed since, and it was read again."),
    typeof decided_ms === "number" && h("p", { class: "note" }, `Decided on ${moment(decided_ms)}.`, status === "corrected" && " The model gave ", status === "corrected" && stated(cell.model_value)),
  ];
}

/**
 * @param {Host} host
 * @param {TableOutline} outline
 * @param {{ step(by: number): void, close(): void, decide(cell: Cell, verdict: CellVerdict): Promise<void> }} table
 */
export function cellPanel(host, { task, columns, has_many_rows }, table) {
  /** @type {Cell | undefined} */
  let cell;
  let isBusy = false;
  /** Which of the cell's quotes is open. */
  let quoteIndex = 0;
  /** What had the focus before the correction form. @type {Element | null} */
  let opener = null;
  /** @param {Cell} of */
  const columnOf = (of) => columns.find(({ name }) => name === of.column);
  const source = sourceView(host, task);
  const [progress, facts, formPlace, alert] = [h("p", { class: "progress", "aria-live": "polite" }), h("div", { class: "facts" }), h("div"), alertLine()];

  /** @param {string} label @param {string} key @param {() => unknown} work */
  function command(label, key, work, kind = "") {
    // The second click of a double one would fall on the next cell of a queue.
    const click = (/** @type {Event} */ event) => (event instanceof MouseEvent && event.detail > 1 && kind ? null : work());
    return h("button", { class: `action ${kind}`, "aria-keyshortcuts": key, click }, label, h("kbd", { "aria-hidden": "true" }, key));
  }
  const commands = {
    c: command("Confirm", "c", () => give({ action: "confirm" }), "primary"),
    e: command("Correct", "e", correct),
    a: command("As before", "a", () => give({ action: "correct", value: cell?.earlier_decision?.value ?? null }), "verdict"),
    u: command("Take back", "u", () => give({ action: "take_back" }), "verdict"),
    p: command("Previous", "p", () => table.step(-1)),
    n: command("Next", "n", () => table.step(1)),
  };
  // They stand at the foot, so that they stay under the pointer from cell to cell.
  const tools = h("div", { class: "tools" }, ...Object.values(commands));
  const header = h("header", {}, progress, h("button", { class: "close", "aria-label": "Close", click: table.close }, "✕"));
  const element = h("aside", { class: "detail cell-panel", "aria-label": "Cell", tabindex: "-1", hidden: "" }, header, facts, source.element, alert, formPlace, tools);

  /** @param {CellVerdict} verdict */
  async function give(verdict) {
    if (isBusy || !cell) return;
    [isBusy, alert.textContent] = [true, ""];
    await table.decide(cell, verdict).catch((error) => showError(alert, error));
    isBusy = false;
  }

  function closeForm() {
    const hadFocus = formPlace.contains(document.activeElement);
    formPlace.replaceChildren();
    tools.hidden = false;
    if (hadFocus) (opener instanceof HTMLElement && opener.checkVisibility() ? opener : element).focus({ preventScroll: true });
  }

  function correct() {
    const [corrected, column] = [cell, cell && columnOf(cell)];
    if (!corrected || !column) return;
    const passage = source.foundPassage();
    /** @param {string} value */
    const passageWith = (value) => (value.trim() && passage.toLowerCase().includes(value.trim().toLowerCase()) ? passage : "");
    /** @param {string} value @param {string} quote */
    const save = (value, quote) => table.decide(corrected, { action: "correct", value, quote: quote || passageWith(value) }).then(closeForm);
    const form = correctionForm(corrected, column, source.selection(), { save, cancel: closeForm });
    opener = document.activeElement;
    formPlace.replaceChildren(form.element);
    tools.hidden = true;
    form.focus();
    source.centre();
  }

  function nextQuote() {
    const quotes = cell ? quotesOf(cell) : [];
    if (!cell || quotes.length === 0) return;
    quoteIndex = (quoteIndex + 1) % quotes.length;
    source.show(lookupOf(cell, quotes[quoteIndex]), columnOf(cell));
  }

  /** @param {Cell} shown */
  function factsOf(shown) {
    const { item, row, column, status, reason } = shown;
    const description = columnOf(shown)?.description;
    /** @param {{ quote: string, page: number | null }} quoted */
    const link = (quoted) => h("button", { class: "evidence", dir: "auto", click: () => source.show(lookupOf(shown, quoted), columnOf(shown)) }, quoted.page !== null && h("small", {}, `page ${quoted.page} `), quoted.quote);
    return [
      h("p", { class: "note file" }, item, has_many_rows && row > 0 && `, row ${row}`),
      h("h2", {}, column, description && h("small", {}, ` ${description}`)),
      h("p", { class: "value" }, status === "doubtful" && givenOf(shown) === null ? h("b", {}, "no value") : stated(givenOf(shown)), statusBadge(status), shown.pending && h("span", { class: "tag reused" }, "awaits a rerun")),
      !isDecided(shown) && h("p", { class: "note" }, reason ?? MEANINGS[status]),
      ...historyOf(shown),
      ...quotesOf(shown).map(link),
    ];
  }

  /** @param {Cell | undefined} next @param {string} position */
  function update(next, position) {
    const before = cell;
    const hadFocus = element.contains(document.activeElement);
    cell = next;
    element.hidden = !next;
    if (!next) return;
    progress.textContent = position;
    fill(facts, next, () => factsOf(next));
    const mayDecide = Boolean(host.controls);
    commands.c.hidden = !mayDecide || isDecided(next) || (next.status === "doubtful" && givenOf(next) === null);
    commands.e.hidden = !mayDecide || next.row === 0;
    commands.a.hidden = !mayDecide || !next.earlier_decision || isDecided(next);
    commands.u.hidden = !mayDecide || !isDecided(next);
    const isAnother = !before || keyOf(before) !== keyOf(next);
    if (isAnother) (closeForm(), (alert.textContent = ""), (quoteIndex = 0));
    if (isAnother || before.quote !== next.quote) source.show(lookupOf(next), columnOf(next));
    if (hadFocus && !(element.contains(document.activeElement) && document.activeElement?.checkVisibility())) element.focus({ preventScroll: true });
  }

  /** Acts on a key that was pressed in the panel or in its table. @param {KeyboardEvent} event */
  function press(event) {
    if (!cell) return;
    if (event.key === "Escape") return table.close();
    const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const button = new Map(Object.entries(commands)).get(event.key);
    const ofSource = new Map(Object.entries({ ...source.keys, q: nextQuote })).get(event.key);
    if (!button && !ofSource) return;
    event.preventDefault();
    // A held key must not confirm cells that nobody has seen.
    if (button && !button.hidden && !tools.hidden && !(event.repeat && "cau".includes(event.key))) button.click();
    ofSource?.();
  }
  element.addEventListener("keydown", press);

  /** A failure shows when the cell does. @param {Cell} coming */
  const prepare = (coming) => void source.prepare(lookupOf(coming)).catch(() => {});
  return { element, update, press, prepare };
}
