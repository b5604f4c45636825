// The working folder's files: dropping some in, downloading and deleting. A ZIP stays whole, since runs read inside it.

import { action, alertLine, save, settle, showError } from "taskloom/view/actions.js";
import { fill, h } from "taskloom/view/dom.js";
import { count, counted } from "taskloom/view/format.js";
import { ServiceError, get, getFile, putFile, remove, url } from "taskloom/live/api.js";

const MAX_SHOWN = 100;

/** @typedef {{ path: string, read: () => Promise<File> }} Dropped */

/** @param {File} file @returns {Dropped} */
const loose = (file) => ({ path: file.name, read: async () => file });

/** The files at or under a dropped entry. @param {FileSystemEntry} entry @returns {Promise<Dropped[]>} */
async function filesAt(entry) {
  if (entry.isFile) {
    const read = () => new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), read }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const files = [];
  for (;;) {
    // A browser gives a folder's entries a hundred at a time.
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return files.flat();
    files.push(...(await Promise.all(batch.map(filesAt))));
  }
}

/** It must be called while the event lasts. @param {DataTransfer} transfer */
async function filesIn(transfer) {
  const found = [...transfer.items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesAt(entry) : file ? [loose(file)] : [];
  });
  return (await Promise.all(found)).flat();
}

/** @param {number} bytes */
const size = (bytes) => (bytes < 1e6 ? `${count(Math.ceil(bytes / 1e3))} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

/** Files can be dropped anywhere on the page, until `signal`. @param {AbortSignal} signal */
export function folderView(signal) {
  /** @type {FolderFile[]} */
  let files = [];
  /** Uploads take turns, and a run waits for them. */
  let uploads = Promise.resolve();
  const alert = alertLine();
  const progress = h("p", { class: "note", "aria-live": "polite" });
  const asking = h("div", { class: "tools" });
  const search = h("input", { type: "search", placeholder: "Find a file", "aria-label": "Find a file", hidden: "", input: draw });
  const list = h("ul", { class: "folder" });
  const chooser = h("input", { type: "file", multiple: "" });
  const zone = h("label", { class: "drop" }, "Drop files, a folder or a ZIP here, or choose them", chooser);
  const element = h("section", { class: "stack", "aria-label": "The folder" }, zone, progress, alert, asking, search, list);

  /** @param {string} question @param {string} yes @param {() => Promise<unknown>} work */
  function ask(question, yes, work) {
    const keep = action("Keep", alert, async () => asking.replaceChildren());
    asking.replaceChildren(h("span", {}, question), action(yes, alert, () => (asking.replaceChildren(), work())), keep);
    settle(asking);
    keep.focus();
  }

  /** @param {FolderFile} file */
  function fileItem({ path, bytes }) {
    const download = async () => save(path.slice(path.lastIndexOf("/") + 1), await getFile(url`v1/files/${path}`));
    const askToDelete = async () => ask(`Delete ${path} for good?`, "Delete it", () => remove(url`v1/files/${path}`).then(refresh));
    return h("li", {}, h("code", { dir: "auto" }, path), h("small", {}, size(bytes)), action("Download", alert, download), action("Delete", alert, askToDelete));
  }

  function draw() {
    const found = files.filter(({ path }) => path.toLowerCase().includes(search.value.toLowerCase()));
    search.hidden = files.length <= MAX_SHOWN && !search.value;
    const more = found.length > MAX_SHOWN && h("li", { class: "note" }, `and ${count(found.length - MAX_SHOWN)} more`);
    fill(list, found, () => [...found.slice(0, MAX_SHOWN).map(fileItem), more]);
  }

  async function refresh() {
    files = await get("v1/files");
    draw();
  }

  /** One that is refused does not stop the others. @param {Dropped[]} dropped */
  async function send(dropped) {
    const failures = [];
    for (const [index, { path, read }] of dropped.entries()) {
      progress.textContent = `Sending ${count(index + 1)} of ${count(dropped.length)}: ${path}`;
      try {
        await putFile(url`v1/files/${path}`, await read());
      } catch (error) {
        failures.push(`${path}: ${error instanceof Error ? error.message : error}`);
      }
    }
    await refresh();
    progress.textContent = `Sent ${counted(dropped.length - failures.length, "file")}.`;
    if (failures.length > 0) throw new Error(`Not sent:\n${failures.slice(0, MAX_SHOWN).join("\n")}`);
  }

  /** @param {() => Promise<void>} work */
  const inTurn = (work) => (uploads = uploads.then(work).catch((error) => showError(alert, error)));

  /** A file that is there already is replaced only after a yes. @param {Dropped[] | Promise<Dropped[]>} coming */
  const take = (coming) =>
    inTurn(async () => {
      alert.textContent = "";
      const [dropped] = await Promise.all([coming, refresh()]);
      const taken = new Set(files.map(({ path }) => path));
      const again = dropped.filter(({ path }) => taken.has(path));
      const which = again.length === 1 ? again[0].path : counted(again.length, "file");
      if (again.length > 0) ask(`The folder already has ${which}.`, "Replace", () => inTurn(() => send(again)));
      await send(dropped.filter(({ path }) => !taken.has(path)));
    });

  chooser.addEventListener("change", () => {
    void take([...(chooser.files ?? [])].map(loose));
    chooser.value = "";
  });
  /** @param {DragEvent} event */
  function onDrag(event) {
    const isForPlan = event.target instanceof HTMLInputElement && event.target.type === "file" && event.target !== chooser;
    if (!event.dataTransfer?.types.includes("Files") || isForPlan) return;
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") void take(filesIn(event.dataTransfer));
  }
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) addEventListener(type, onDrag, { signal });

  refresh().catch((error) => {
    const isNotOffered = error instanceof ServiceError && error.status === 409;
    if (isNotOffered) element.hidden = true;
    else showError(alert, error);
  });
  return { element, uploaded: () => uploads };
}
