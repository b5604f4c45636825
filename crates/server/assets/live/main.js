// The live page: the list of runs, beside the run that the URL's fragment names.

import { fragment, h } from "taskloom/view/dom.js";
import { messages } from "taskloom/view/messages.js";
import { hasToken, keepToken, tokenEvents } from "taskloom/live/api.js";
import { followRun } from "taskloom/live/follow.js";
import { UNSOUND_TOKEN, startForm, tokenForm } from "taskloom/live/forms.js";
import { runList } from "taskloom/live/list.js";

/** What stays for as long as a token is accepted. */
function newShell() {
  const lifetime = new AbortController();
  const runs = runList(lifetime.signal);
  const main = h("main");
  document.body.replaceChildren(h("div", { class: "shell" }, runs.element, main), messages);
  return { lifetime, runs, main };
}

/** @type {ReturnType<typeof newShell> | null} */
let shell = null;
let currentView = new AbortController();

/** @param {string} error */
function askForToken(error) {
  currentView.abort();
  shell?.lifetime.abort();
  shell = null;
  document.body.replaceChildren(h("main", {}, tokenForm(error, route)));
  document.querySelector("input")?.focus();
}

function route() {
  const parameters = fragment();
  const token = parameters.get("token");
  if (token) {
    // A "+" here is the token's own, and the token stays out of the history and of copied links.
    const isSound = keepToken(token.replaceAll(" ", "+"));
    parameters.delete("token");
    history.replaceState(null, "", `#${parameters}`);
    if (!isSound) return askForToken(UNSOUND_TOKEN);
  }
  if (!hasToken()) return askForToken("");

  const { runs, main } = (shell ??= newShell());
  const run = parameters.get("run");
  // The run's own view follows the rest of the fragment.
  if (run && run === main.firstElementChild?.getAttribute("data-run")) return;
  currentView.abort();
  currentView = new AbortController();
  document.title = "taskloom";
  main.replaceChildren(run ? followRun(run, currentView.signal, runs.refresh) : startForm(currentView.signal));
  scrollTo(0, 0);
  main.querySelector("textarea")?.focus();
  void runs.refresh();
}

tokenEvents.addEventListener("refused", () => askForToken("The service refused that token."));
addEventListener("hashchange", route);
route();
