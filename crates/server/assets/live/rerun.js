// Shows what a rerun would redo and cost, and then starts just that.

import { action, alertLine } from "taskloom/view/actions.js";
import { card, h } from "taskloom/view/dom.js";
import { cost, count, preview, shortened } from "taskloom/view/format.js";
import { post, start, url } from "taskloom/live/api.js";

const HEADINGS = { redo: "Would be redone", depends: "May be redone", changed: "Changed since this run", reuse: "Would be reused" };
const MAX_REASONS = 50;
const MAX_NAMED = 5;

/** @param {string} heading @param {Forecast[]} forecasts @param {Record<string, string>} items */
function section(heading, forecasts, items) {
  /** @param {Forecast} forecast */
  const nameOf = ({ task }) => (Object.hasOwn(items, task) ? `${task} (${shortened(items[task], 40)})` : task);
  const lines = [...Map.groupBy(forecasts, (it) => it.reason)].slice(0, MAX_REASONS).map(([reason, alike]) => {
    const names = alike.slice(0, MAX_NAMED).map(nameOf).join(", ");
    return h("li", {}, h("code", {}, names), alike.length > MAX_NAMED && ` and ${count(alike.length - MAX_NAMED)} more`, reason && `: ${reason}`);
  });
  return forecasts.length > 0 && h("section", {}, h("h3", {}, `${heading} (${count(forecasts.length)})`), h("ul", {}, ...lines));
}

/** @param {Proposal} proposal */
function costOf({ estimate: { low, high }, forecasts }) {
  const [least, most] = [low, high].map((usage) => usage.input_tokens + usage.output_tokens);
  if (forecasts.every((it) => it.prospect === "reuse")) return "Nothing would be redone.";
  if (most === 0) return "No model call is foreseen.";
  /** @param {string} from @param {string} to */
  const range = (from, to) => (from === to ? from : `${from} to ${to}`);
  const price = high.cost_usd === null ? "" : `, or ${range(cost({ ...low, cost_usd: low.cost_usd ?? 0 }), cost(high))}`;
  return `It would take about ${range(count(least), count(most))} tokens${price}.`;
}

/** @param {string} shownRun */
export function rerunPanel(shownRun) {
  const content = h("div", { class: "stack inset forecast" });
  const element = card("Rerun", null, content);
  element.hidden = true;
  element.tabIndex = -1;

  /** @param {Wish} wish */
  async function propose(wish, run = shownRun) {
    const opener = document.activeElement;
    /** @type {Proposal} */
    const proposal = await post(url`page/runs/${run}/proposal`, wish);
    const { plan, diff, forecasts, items } = proposal;
    const alert = alertLine();
    const begin = action("Start the rerun", alert, () => start(url`page/runs/${run}/rerun`, { ...wish, column: null, plan }), "primary");
    const dismiss = action("Not now", alert, async () => ((element.hidden = true), opener instanceof HTMLElement && opener.focus()));
    const byProspect = Map.groupBy(forecasts, (it) => String(it.is_changed ? "changed" : it.prospect));
    const sections = Object.entries(HEADINGS).map(([prospect, heading]) => section(heading, byProspect.get(prospect) ?? [], items));
    const change = diff && h("section", {}, h("h3", {}, "The plan changes so"), preview(diff));
    content.replaceChildren(h("p", {}, h("b", {}, costOf(proposal))), h("div", { class: "tools" }, begin, dismiss), alert, h("div", {}, change, ...sections));
    element.hidden = false;
    element.dispatchEvent(new Event("proposed", { bubbles: true }));
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: "start" });
  }
  return { element, propose };
}
