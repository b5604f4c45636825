// A document, open at a quote: its page as a picture where there is one, and else its text.

import { alertLine, showError } from "taskloom/view/actions.js";
import { h } from "taskloom/view/dom.js";
import { count } from "taskloom/view/format.js";

const TYPING_MS = 200;
/** How many characters on each side of a found place may become a quote. */
const AROUND = 120;
const SLIDES = /\.(pptx?|odp)$/i;

/** @param {Lookup} lookup @param {MarkedText} text */
function firstPlace({ page }, { pages }) {
  const marks = pages.flatMap(({ number, parts }) => parts.flatMap(({ place }) => (place === undefined ? [] : [{ number, place }])));
  return (marks.find(({ number }) => number === page) ?? marks.at(0))?.place;
}

/** @param {MarkedText} text @param {number | undefined} place */
const pageWith = ({ pages }, place) => pages.find(({ parts }) => place !== undefined && parts.some((part) => part.place === place))?.number;

/** @param {MarkedText} text @param {number | null} page */
const partsOn = ({ pages }, page) => pages.filter(({ number }) => number === page).flatMap(({ parts }) => parts);

/** @param {MarkedPage} picture @param {string} name @param {number} current */
function sheetOf({ image, marks }, name, current) {
  const type = image.media_type === "image/png" ? image.media_type : "image/jpeg";
  const boxes = marks.flatMap((lines, place) => lines.map(({ left, top, right, bottom }) => {
    const box = h("mark", { class: place === current || current < 0 ? "current" : "" });
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
    return box;
  }));
  const img = h("img", { src: `data:${type};base64,${image.base64}`, alt: name, width: `${image.width}`, height: `${image.height}` });
  return h("div", { class: "sheet" }, img, ...boxes);
}

/** @param {Host} host @param {string} task */
export function sourceView(host, task) {
  /** The cell's own quote. @type {Lookup} */
  let home = { item: "", words: "", is_quote: true, page: null };
  let lookup = home;
  /** @type {MarkedText} */
  let text = { pages: [], places: 0 };
  /** @type {number | undefined} */
  let place;
  /** @type {number | null} */
  let page = null;
  // A page's print is too small for a phone.
  let wantsPicture = !matchMedia("(width < 600px)").matches;
  let turn = 0;
  /** What was last looked for in each column. @type {Map<string, string>} */
  const searches = new Map();
  let column = "";
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let typing;

  /** @param {string} label @param {string} symbol @param {() => void} click */
  const step = (label, symbol, click) => h("button", { class: "close", "aria-label": label, title: label, click }, symbol);
  const find = h("input", { type: "search", placeholder: "Find in the document  /", "aria-label": "Find in the document" });
  const [placeNumber, pageNumber] = [h("span", { "aria-live": "polite" }), h("span")];
  const places = h("span", { class: "pager" }, step("Previous place", "‹", () => goToPlace(-1)), placeNumber, step("Next place", "›", () => goToPlace(1)));
  const pager = h("span", { class: "pager" }, step("Previous page", "‹", () => turnPage(-1)), pageNumber, step("Next page", "›", () => turnPage(1)));
  const asText = h("button", { class: "action", click: toggleText }, "Text");
  const zoom = h("button", { class: "action", "aria-pressed": "false", click: toggleZoom }, "Zoom");
  const note = h("p", { class: "notice", "data-status": "waiting" });
  const alert = alertLine();
  const paper = h("div", { class: "paper", tabindex: "0", role: "document", "aria-label": "The document" });
  const element = h("div", { class: "source" }, h("div", { class: "tools" }, host.picture && find, places, pager, asText, zoom), alert, note, paper);

  /** @param {string} item @param {number | null | undefined} number @returns {number is number} */
  const canDraw = (item, number) => Boolean(host.picture) && typeof number === "number" && !SLIDES.test(item);
  const numbers = () => [...new Set(text.pages.map(({ number }) => number))];

  /** Of a quote that runs over a page's end, the picture is asked only for its part. @param {Lookup} sought @param {MarkedText} within @param {number} number */
  function pictureOf(sought, within, number) {
    const words = partsOn(within, number).find((part) => part.place !== undefined)?.text ?? (within.places === 0 && number === sought.page ? sought.words : "");
    return host.picture?.(task, number, { ...sought, words, page: null });
  }

  function centre() {
    paper.scrollTo((paper.scrollWidth - paper.clientWidth) / 2, 0);
    const mark = paper.querySelector("mark.current")?.getBoundingClientRect();
    const frame = paper.getBoundingClientRect();
    if (!mark) return;
    const sideways = Math.min(mark.left - frame.left, Math.max(0, mark.right - frame.left - paper.clientWidth));
    paper.scrollBy(sideways, mark.top - frame.top - frame.height / 3);
  }

  async function draw() {
    const own = ++turn;
    const parts = partsOn(text, page);
    const isDrawn = canDraw(lookup.item, page) && wantsPicture;
    places.hidden = text.places < (lookup.is_quote ? 2 : 1);
    placeNumber.textContent = `${(place ?? 0) + 1} of ${count(text.places)} places`;
    pager.hidden = page === null;
    pageNumber.textContent = host.picture ? `page ${page} of ${numbers().at(-1)}` : `page ${page}`;
    [asText.hidden, asText.ariaPressed, zoom.hidden] = [!canDraw(lookup.item, page), String(!wantsPicture), true];
    const isMissing = lookup.words !== "" && text.places === 0;
    note.textContent = !isMissing ? "" : lookup.is_quote ? "The document's text does not have this quote." : "The document's text does not have these words.";
    if (!host.picture && !lookup.words) note.textContent = "A report holds only the text around quotes, and this cell has none.";
    const spans = parts.map((part) => (part.place === undefined ? part.text : h("mark", { class: part.place === place ? "current" : "" }, part.text)));
    paper.replaceChildren(h("p", { dir: "auto" }, ...spans));
    centre();
    if (!isDrawn || page === null) return;
    try {
      const picture = await pictureOf(lookup, text, page);
      if (own !== turn || !picture) return;
      const here = parts.flatMap((part) => part.place ?? []);
      if (here.length > 0 && picture.marks.length === 0) note.textContent = "The words could not be marked on the picture. Text shows them.";
      const current = here.length === picture.marks.length ? here.indexOf(place ?? -1) : -1;
      paper.replaceChildren(sheetOf(picture, `Page ${page} of ${lookup.item}`, current));
      zoom.hidden = false;
      centre();
    } catch (error) {
      if (own === turn) note.textContent = `This is the text as the run read it. The page is not shown: ${error instanceof Error ? error.message : error}`;
    }
  }

  function clear() {
    [text, place] = [{ pages: [], places: 0 }, undefined];
    paper.replaceChildren();
  }

  /** @param {Lookup} sought @param {boolean} [mayShorten] Whether its first words will do, if no place has them all. */
  async function open(sought, mayShorten = false) {
    const own = ++turn;
    const isSameItem = sought.item === lookup.item;
    // What is on the screen must never pass for another cell's evidence.
    if (sought.is_quote || !isSameItem) clear();
    [lookup, alert.textContent, note.textContent] = [sought, "", ""];
    try {
      const found = await host.text(task, sought);
      if (own !== turn) return;
      if (mayShorten && found.places === 0 && sought.words.includes(" ")) {
        find.value = sought.words.replace(/ +\S*$/, "");
        return await open({ ...sought, words: find.value }, true);
      }
      [text, place] = [found, firstPlace(sought, found)];
      page = pageWith(text, place) ?? sought.page ?? (isSameItem && !sought.is_quote ? page : (numbers()[0] ?? null));
      await draw();
    } catch (error) {
      if (own !== turn) return;
      clear();
      for (const part of [places, pager, asText, zoom]) part.hidden = true;
      showError(alert, error);
    }
  }

  /** @param {number} by */
  function goToPlace(by) {
    if (place === undefined) return;
    place = (place + by + text.places) % text.places;
    page = pageWith(text, place) ?? null;
    void draw();
  }

  /** @param {number} by */
  function turnPage(by) {
    const next = numbers()[numbers().indexOf(page) + by];
    if (next === undefined) return;
    page = next;
    place = partsOn(text, page).find((part) => part.place !== undefined)?.place ?? place;
    void draw();
  }

  function toggleText() {
    wantsPicture = !wantsPicture;
    if (text.pages.length > 0) void draw();
  }

  function toggleZoom() {
    zoom.ariaPressed = String(paper.classList.toggle("zoomed"));
    centre();
  }

  const search = (mayShorten = false) => (find.value.trim() ? open({ item: home.item, words: find.value.trim(), is_quote: false, page: null }, mayShorten) : open(home));

  /** The words around the place that a search has led to. */
  function foundPassage() {
    const parts = partsOn(text, page);
    const at = parts.findIndex((part) => part.place !== undefined && part.place === place);
    if (lookup.is_quote || at < 0) return "";
    const joined = (/** @type {typeof parts} */ some) => some.map((part) => part.text).join("");
    const [before, after] = [joined(parts.slice(0, at)), joined(parts.slice(at))];
    const start = before.length > AROUND ? before.slice(-AROUND).replace(/^\S*/, "") : before;
    return (start + (after.length > 2 * AROUND ? after.slice(0, 2 * AROUND).replace(/\S*$/, "") : after)).replace(/\s+/g, " ").trim();
  }

  find.addEventListener("input", () => {
    searches.set(column, find.value);
    clearTimeout(typing);
    typing = setTimeout(search, TYPING_MS);
  });
  find.addEventListener("keydown", (event) => {
    if (event.key === "Enter") goToPlace(event.shiftKey ? -1 : 1);
    if (event.key !== "Escape") return;
    // The search stays, and the keys for a verdict work again.
    event.preventDefault();
    event.stopPropagation();
    paper.focus({ preventScroll: true });
  });

  return {
    element,
    centre,
    foundPassage,
    keys: { "/": () => (find.focus(), find.select()), "[": () => turnPage(-1), "]": () => turnPage(1), "t": toggleText, "z": toggleZoom },
    /** A cell with no quote opens at the words that are likely to show whether it should have one. @param {Lookup} quote @param {Column | undefined} of */
    show(quote, of) {
      clearTimeout(typing);
      [home, column] = [quote, of?.name ?? ""];
      find.value = quote.words || !host.picture ? "" : (searches.get(column) ?? of?.look_for ?? "");
      void search(!searches.has(column));
    },
    /** Has the host fetch what `show` will need. @param {Lookup} quote */
    async prepare(quote) {
      const found = await host.text(task, quote);
      const number = pageWith(found, firstPlace(quote, found)) ?? quote.page ?? found.pages.at(0)?.number;
      if (wantsPicture && canDraw(quote.item, number)) await pictureOf(quote, found, number);
    },
    /** The words of the document that the person has selected. */
    selection: () => (paper.contains(getSelection()?.anchorNode ?? null) ? `${getSelection()}`.trim() : ""),
  };
}
