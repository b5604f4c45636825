// Buttons that do something: once at a time, with any failure in view, and never by accident.

import { h } from "taskloom/view/dom.js";

/** Longer than the gap in a double click. */
const SETTLE_MS = 600;

/** The service gave no answer. What says so is cleared as soon as it gives one. */
export class NoAnswer extends Error {}

/** A place for an error, which takes no room while it is empty. */
export const alertLine = () => h("p", { class: "notice", "data-status": "failed", role: "alert" });

/** @param {HTMLElement} alert @param {unknown} error */
export function showError(alert, error) {
  alert.textContent = error instanceof Error ? error.message : String(error);
  alert.classList.toggle("no-answer", error instanceof NoAnswer);
}

export function clearNoAnswer() {
  for (const alert of document.querySelectorAll(".no-answer")) {
    alert.textContent = "";
    alert.classList.remove("no-answer");
  }
}

/**
 * Gives a listener that runs `work` once at a time, and says in `alert` why it failed.
 * @param {HTMLElement} alert
 * @param {() => Promise<unknown> | undefined} work
 * @returns {EventListener}
 */
export function attempt(alert, work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    const isSecondClick = event instanceof MouseEvent && event.detail > 1;
    const isSettling = event.target instanceof Element && event.target.closest('[aria-disabled="true"]');
    if (busy || isSecondClick || isSettling) return;
    busy = true;
    alert.textContent = "";
    try {
      await work();
    } catch (error) {
      showError(alert, error);
      alert.scrollIntoView({ block: "center" });
    }
    busy = false;
  };
}

/** @param {string} label @param {HTMLElement} alert @param {() => Promise<unknown> | undefined} work */
export const action = (label, alert, work, kind = "") =>
  h("button", { type: "button", class: `action ${kind}`, click: attempt(alert, work) }, label);

/** @type {WeakMap<Element, ReturnType<typeof setTimeout>>} */
const settling = new WeakMap();

/**
 * Turns off the actions in `group` for a moment, because one has just taken the place of another.
 * @param {HTMLElement} group
 */
export function settle(group) {
  group.setAttribute("aria-disabled", "true");
  clearTimeout(settling.get(group));
  settling.set(group, setTimeout(() => group.removeAttribute("aria-disabled"), SETTLE_MS));
}

/** @param {HTMLElement} alert @param {() => string} text */
export function copyButton(alert, text) {
  const button = action("Copy", alert, async () => {
    if (!navigator.clipboard) throw new Error("A browser lets a page copy only over HTTPS or on this machine.");
    await navigator.clipboard.writeText(text());
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  return button;
}

/** They give the run's own rows, whatever the filter and the order on the screen. @param {Host} host @param {string} task @param {HTMLElement} alert */
export function downloadButtons(host, task, alert) {
  const formats = /** @type {const} */ (["csv", "xlsx"]);
  return formats.map((format) => action(`All as ${format.toUpperCase()}`, alert, async () => save(`${task}.${format}`, await host.rows(task, format))));
}

/** Has the browser save a file. It is never opened, whatever it holds. @param {string} name @param {Blob} blob */
export function save(name, blob) {
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
