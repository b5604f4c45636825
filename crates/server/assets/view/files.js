// The files that a run left: each with its diff and a download, and a way to put them back.

import { action, alertLine, save, settle, showError } from "taskloom/view/actions.js";
import { card, fill, h } from "taskloom/view/dom.js";
import { count, counted, preview } from "taskloom/view/format.js";

const MAX_FILES = 200;
/** @type {Partial<Record<UndoOutlook, string>>} */
const COMING = { would_delete: "Will be deleted", would_restore: "Will be restored", would_leave: "Will be left alone, as it may hold a person's work" };
/** @type {Partial<Record<UndoOutlook, string>>} */
const DONE = { deleted: "undone: deleted", restored: "undone: restored" };

/** @param {ChangedFile} file @param {string | undefined} undone @param {Host} host @param {HTMLElement} alert */
function fileItem({ path, diff, is_kept }, undone, host, alert) {
  const remark = undone ?? (diff === null && "unchanged");
  const title = [h("code", {}, path), " ", remark && h("span", { class: "tag" }, remark)];
  const details = diff === null ? h("p", {}, ...title) : h("details", {}, h("summary", {}, ...title));
  details.addEventListener("toggle", () => details.append(preview(diff ?? "")), { once: true });
  const download = async () => save(path.slice(path.lastIndexOf("/") + 1), await host.file(path));
  return h("li", {}, details, is_kept && action("Download", alert, download));
}

/** @param {Map<string, UndoOutlook>} outlook */
function undoPreview(outlook) {
  return Object.entries(COMING).flatMap(([fate, words]) => {
    const paths = [...outlook].filter(([, it]) => it === fate).map(([path]) => path);
    const more = paths.length > MAX_FILES ? ` and ${count(paths.length - MAX_FILES)} more` : "";
    return paths.length > 0 ? [`${words}: ${paths.slice(0, MAX_FILES).join(", ")}${more}`] : [];
  }).join("\n");
}

/** @param {Host} host */
export function filesView(host) {
  const { controls } = host;
  /** @type {ChangedFile[]} */
  let files = [];
  /** @type {Map<string, UndoOutlook>} */
  let outlook = new Map();
  let isRunning = true;
  let outlookFor = "";
  const alert = alertLine();
  const outcome = h("p", { class: "notice", "data-status": "running", "aria-live": "polite", tabindex: "-1" });
  const list = h("ul", { class: "files" });
  const tools = h("div", { class: "tools" });
  const element = card("Files", tools, alert, outcome, list);
  const canUndo = () => [...outlook.values()].some((it) => it in COMING);

  function draw() {
    element.hidden = files.length === 0;
    tools.hidden = isRunning || !canUndo();
    fill(list, [files, [...outlook]], () => [
      ...files.slice(0, MAX_FILES).map((file) => fileItem(file, DONE[outlook.get(file.path) ?? "as_before"], host, alert)),
      files.length > MAX_FILES && h("li", { class: "note" }, `and ${count(files.length - MAX_FILES)} more`),
    ]);
  }

  async function look() {
    outlook = new Map(await controls?.undoOutlook());
    draw();
  }

  /** @param {string} text @param {HTMLElement[]} buttons */
  function offer(text, ...buttons) {
    outcome.textContent = text;
    tools.replaceChildren(...buttons);
    settle(tools);
    (tools.hidden ? outcome : buttons.at(-1))?.focus();
  }
  const ask = action("Undo", alert, async () => {
    await look();
    if (canUndo()) offer(undoPreview(outlook), confirm, keep);
    else offer("Nothing is left to put back.", ask);
  });
  const keep = action("Keep them", alert, async () => offer("", ask));
  const confirm = action("Put the files back", alert, async () => {
    const undone = (await controls?.undo()) ?? [];
    const putBack = undone.filter(({ path, refused }) => refused === null && (outlook.get(path) ?? "would_restore") in COMING);
    const left = undone.filter((file) => file.refused !== null).map(({ path, refused }) => `Left ${path} alone: ${refused}`);
    await look();
    offer([`Put back ${counted(putBack.length, "file")}.`, ...left].join("\n"), ask);
  });
  tools.append(ask);

  /** @param {RunStatus} status @param {ChangedFile[]} written */
  function update(status, written) {
    [files, isRunning] = [written, status === "running"];
    const progress = `${status} ${files.length}`;
    if (progress !== outlookFor && !isRunning && files.length > 0) look().catch((error) => showError(alert, error));
    outlookFor = progress;
    draw();
  }
  return { element, update };
}
