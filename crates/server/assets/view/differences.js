// What differs between two outputs, as rows and cells.

import { isRecord, textOf } from "taskloom/view/format.js";

/** @typedef {{ name: string, fate: "" | "new" | "gone", cells: Map<string, Difference> }} ChangedRow */

/** @param {unknown} value */
const fieldsOf = (value) => new Map(isRecord(value) ? Object.entries(value) : value === null || value === undefined ? [] : [["Output", value]]);

/** @param {string} name @param {unknown} before @param {unknown} after @returns {ChangedRow[]} */
function changedRow(name, before, after) {
  const [old, now] = [fieldsOf(before), fieldsOf(after)];
  const fields = [...new Set([...now.keys(), ...old.keys()])].filter((field) => textOf(old.get(field)) !== textOf(now.get(field)));
  const cells = new Map(fields.map((field) => [field, { before: old.get(field), after: now.get(field) }]));
  return cells.size === 0 ? [] : [{ name, fate: old.size === 0 ? "new" : now.size === 0 ? "gone" : "", cells }];
}

/**
 * The entries of `list` that `other` lacks, with their positions.
 * @template Entry
 * @param {Entry[]} list
 * @param {Entry[]} other
 */
function without(list, other) {
  const unmatched = Map.groupBy(other, (entry) => JSON.stringify(entry));
  return list.map((entry, index) => ({ entry, index })).filter(({ entry }) => !unmatched.get(JSON.stringify(entry))?.splice(-1).length);
}

/** The first field, if it tells the rows of each list apart. @param {unknown[][]} lists */
function keyFieldOf(lists) {
  const [field] = fieldsOf(lists.flat().find(isRecord)).keys();
  const isKey = (/** @type {unknown[]} */ list) => new Set(list.map((row) => textOf(fieldsOf(row).get(field)))).size === list.length;
  const hasMore = lists.flat().every((row) => fieldsOf(row).size > 1);
  return hasMore && lists.every(isKey) ? field : undefined;
}

/** Equal rows are set aside. The others are paired by a key, or else in their order. @param {string} name @param {unknown[]} before @param {unknown[]} after */
function changedEntries(name, before, after) {
  const field = keyFieldOf([before, after]);
  const [gone, come] = [without(before, after), without(after, before)];
  const isOnlyEdited = before.length === 1 && after.length === 1;
  /** @param {{ entry: unknown }} it @param {number} turn */
  const keyOf = ({ entry }, turn) => (field && !isOnlyEdited ? textOf(fieldsOf(entry).get(field)) : isRecord(entry) ? `${turn}` : textOf(entry));
  const [old, now] = [gone, come].map((list) => new Map(list.map((it, turn) => [keyOf(it, turn), it])));
  return [...new Set([...now.keys(), ...old.keys()])].flatMap((key) => {
    const own = field && !isOnlyEdited ? key : `row ${((now.get(key) ?? old.get(key))?.index ?? 0) + 1}`;
    return changedRow([name, own].filter(Boolean).join(" · "), old.get(key)?.entry, now.get(key)?.entry);
  });
}

/** @param {string} name @param {Difference} difference @returns {ChangedRow[]} */
export function changedRows(name, { before, after }) {
  if (!Array.isArray(before) && !Array.isArray(after)) return changedRow(name, before, after);
  const [old, now] = [before, after].map((value) => (Array.isArray(value) ? value : value === null ? [] : [value]));
  return changedEntries(name, old, now);
}

/** The lines that only one of two texts has. @param {string} before @param {string} after */
export function changedLines(before, after) {
  const [old, now] = [before, after].map((text) => text.split("\n").filter((line) => line.trim()));
  const lines = [...without(old, now).map((it) => ({ ...it, isNew: false })), ...without(now, old).map((it) => ({ ...it, isNew: true }))];
  const changed = lines.sort((a, b) => a.index - b.index).map(({ entry, isNew }) => ({ text: entry, isNew }));
  return changed.length > 0 ? changed : [{ text: before, isNew: false }, { text: after, isNew: true }];
}
