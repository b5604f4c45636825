// The service's routes. The token goes in a header, and is kept for this tab only.

import { NoAnswer, clearNoAnswer } from "taskloom/view/actions.js";
import { parseJson } from "taskloom/view/format.js";

const TOKEN_KEY = "taskloom-token";
/** How long a reading may take to begin, before the service counts as not answering. */
const PATIENCE_MS = 10_000;

/** Says "refused" when the service turns the token down. */
export const tokenEvents = new EventTarget();

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** Keeps a token, unless it could not go in a header. @param {string} token */
export function keepToken(token) {
  const isSound = /^[!-~]+$/.test(token.trim());
  if (isSound) sessionStorage.setItem(TOKEN_KEY, token.trim());
  else sessionStorage.removeItem(TOKEN_KEY);
  return isSound;
}

export class ServiceError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * A URL with each value escaped. It is relative, so that the page also works under a proxy's prefix.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const url = (parts, ...values) => String.raw(parts, ...values.map((value) => encodeURIComponent(`${value}`.toWellFormed())));

/** @param {string} address @param {RequestInit & { headers?: Record<string, string> }} options */
async function request(address, options) {
  const headers = { ...options.headers, Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` };
  const response = await fetch(address, { ...options, headers, cache: "no-store" }).catch((cause) => {
    throw new NoAnswer("The service does not answer.", { cause });
  });
  const body = response.ok ? null : await response.json().catch(() => null);
  if (response.status >= 502 && !body) throw new NoAnswer("The service does not answer its proxy.");
  clearNoAnswer();
  if (response.ok) return response;
  if (response.status === 401) tokenEvents.dispatchEvent(new Event("refused"));
  throw new ServiceError(response.status, body?.error ?? `The service answered ${response.status}.`);
}

/** @param {string} address */
async function read(address) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  return request(address, { signal: patience.signal }).finally(() => clearTimeout(timer));
}

/** @param {string} address */
export const get = async (address) => parseJson(await (await read(address)).text());

/** @param {string} address */
export const getFile = async (address) => (await request(address, {})).blob();

/** @param {string} address @param {Blob} body */
export const putFile = (address, body) => request(address, { method: "PUT", body });

/** @param {string} address */
export const remove = (address) => request(address, { method: "DELETE" });

/** @param {string} address @param {object | string} [body] @param {Record<string, string>} [headers] */
export async function post(address, body, headers) {
  const [text, type] = typeof body === "string" ? [body, "text/plain"] : [JSON.stringify(body), "application/json"];
  return parseJson(await (await request(address, { method: "POST", body: text, headers: { ...headers, "Content-Type": type } })).text());
}

/**
 * Starts a run or a rerun, and goes to it. Until a reply has come, the same work keeps the same key,
 * so that sending it again starts no second run.
 * @param {string} address
 * @param {object} work
 */
export async function start(address, work) {
  const asked = JSON.stringify([address, work]);
  const unanswered = JSON.parse(sessionStorage.getItem("taskloom-unanswered") ?? "{}");
  const key = unanswered.asked === asked ? unanswered.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  remember("taskloom-unanswered", JSON.stringify({ asked, key }));
  const { run_id } = await post(address, work, { "Idempotency-Key": key });
  sessionStorage.removeItem("taskloom-unanswered");
  goTo(run_id);
}

/** @param {object} work */
export const startRun = (work) => start("v1/runs", { ...work, attended: true });

/** @param {string} run */
export function goTo(run) {
  location.hash = `${new URLSearchParams({ run })}`;
}

/** Keeps text for this tab, if there is room. @param {string} key @param {string} text */
function remember(key, text) {
  try {
    sessionStorage.setItem(key, text);
  } catch {
    sessionStorage.removeItem(key);
  }
}

/**
 * Makes what is typed in `field` survive a reload.
 * @template {HTMLInputElement | HTMLTextAreaElement} Field
 * @param {string} name
 * @param {Field} field
 */
export function kept(name, field) {
  const key = `taskloom-draft-${name}`;
  field.value = sessionStorage.getItem(key) ?? "";
  field.addEventListener("input", () => remember(key, field.value));
  return field;
}
