// A throw-away user with a mock model, and a browser that fails a test on any error in the page.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { json, text as readText } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

import { chromium, firefox } from "playwright-core";

/** @typedef {{ role: string, prompt: string, task: string, results: string[], fields: string[] }} Question */
/** @typedef {string | { tool: string, arguments: object }} Reply */
/** @typedef {(question: Question) => Reply | Promise<Reply>} Model */
/** @typedef {{ after(cleanUp: () => unknown): void }} Scope */

export const TOKEN = "a+test/token";
const BINARY = process.env.TASKLOOM_BIN ?? assert.fail("set TASKLOOM_BIN to the binary's path");
const ROLES = ["planner", "executor", "aggregator"];

/** Serves chat completions, and gives their base URL. @param {Scope} scope @param {Model} model */
async function serveModel(scope, model) {
  const server = createServer(async (request, response) => {
    const body = /** @type {{ model: string, messages: { role: string, content: string }[] }} */ (await json(request));
    /** @param {string} role */
    const saidBy = (role) => body.messages.filter((message) => message.role === role).map(({ content }) => content);
    const [first] = saidBy("user");
    const prompt = typeof first === "string" ? first : first.map((part) => part.text ?? "").join("");
    const fields = Object.keys(body.response_format?.json_schema?.schema.properties ?? {});
    const reply = await model({ role: body.model, prompt, task: prompt.split("Your task: ")[1] ?? "", results: saidBy("tool"), fields });
    if (reply.status) return response.writeHead(reply.status, { "Retry-After": "20" }).end('{"error": "Slow down"}');
    const message = typeof reply === "string"
      ? { content: reply }
      : { tool_calls: [{ id: "call", type: "function", function: { name: reply.tool, arguments: JSON.stringify(reply.arguments) } }] };
    /** @param {unknown} value */
    const tokens = (value) => Math.ceil(JSON.stringify(value).length / 4);
    const usage = { prompt_tokens: tokens(body), completion_tokens: tokens(message) };
    response.setHeader("Content-Type", "application/json");
    response.end(JSON.stringify({ choices: [{ message, finish_reason: "stop" }], usage }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  scope.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/v1`;
}

/** @param {Scope} scope @param {Model} model @param {Record<string, string>} files */
export async function newProject(scope, model, files = {}, config = "") {
  const root = mkdtempSync(join(tmpdir(), "taskloom-page-"));
  const cwd = join(root, "work");
  /** @param {string} path @param {string} text */
  function write(path, text) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  mkdirSync(cwd);
  for (const [path, text] of Object.entries(files)) write(path, text);
  const roles = ROLES.map((role) => `[roles.${role}]\nname = "${role}"\n`).join("");
  const endpoint = `base_url = "${await serveModel(scope, model)}"\nname = "other"\ncontext_window = 1000000`;
  write("../config.toml", `${roles}[model]\n${endpoint}\nprice = { input = 0.40, output = 1.60 }\n${config}`);
  const env = { PATH: process.env.PATH, HOME: root, TASKLOOM_HOME: join(root, "home"), TASKLOOM_CONFIG: join(root, "config.toml"), TASKLOOM_TOKEN: TOKEN };

  /** @type {import("node:child_process").ChildProcess | undefined} */
  let service;
  scope.after(async () => {
    if (service?.kill("SIGKILL")) await once(service, "exit");
    rmSync(root, { recursive: true });
  });

  /** @param {string[]} args @param {number} exit @returns {Promise<void>} */
  const taskloom = (args, exit = 0) =>
    new Promise((resolve, reject) => {
      execFile(BINARY, args, { cwd, env }, (error) => ((error?.code ?? 0) === exit ? resolve() : reject(error ?? new Error("it exited with 0"))));
    });
  return {
    cwd,
    write,
    read: (path) => readFileSync(join(cwd, path), "utf8"),
    taskloom,
    /** @param {object[]} tasks @param {number} [exit] */
    runPlan(tasks, exit, flags = []) {
      write("../plan.json", JSON.stringify({ goal: "The goal", tasks }));
      return taskloom(["run", "--no-memory", "--plan", "../plan.json", ...flags], exit);
    },
    /** The URL of the last run's report. */
    async report() {
      await taskloom(["report", "last", "-o", "../run.html"]);
      return pathToFileURL(join(root, "run.html")).href;
    },
    async serve(flags = [], port = 0) {
      const args = ["serve", "--json", "--no-memory", "--listen", `127.0.0.1:${port}`, ...flags];
      const { stdout } = (service = spawn(BINARY, args, { cwd, env, stdio: ["ignore", "pipe", "ignore"] }));
      for await (const line of createInterface(stdout)) return clientOf(JSON.parse(line).url, service);
      assert.fail("the service did not start");
    },
  };
}

function clientOf(url, service) {
  const headers = { Authorization: `Bearer ${TOKEN}` };
  const send = async (path, options) => (await fetch(`${url}/${path}`, { headers, ...options })).json();
  return {
    url,
    get: send,
    report: (run) => send(`v1/runs/${run}`),
    start: async (tasks, goal = "The goal") => (await send("v1/runs", { method: "POST", body: JSON.stringify({ plan: { goal, tasks } }) })).run_id,
    linkTo: (run) => `${url}/#token=${TOKEN}${run && `&run=${run}`}`,
    stop: () => service.kill() && once(service, "exit"),
  };
}

/** A task that writes one file. */
export const writing = (path) => ({ id: path.replace(/\W/g, "_"), call: { tool: "write_file", arguments: { path, content: "new\n" } } });

export const untilRunIs = (page, status) => page.getByRole("status").getByText(status).waitFor();

export const PHONE = { viewport: { width: 390, height: 800 } };

/** Whether all of the element is in the window, and nothing lies over its middle. */
export const isInView = (locator) =>
  locator.evaluate((element) => {
    const { top, bottom, left, right } = element.getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight && element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
  });

/** The next POST to an address with this end is carried out, and its reply is lost. */
export const loseNextReply = (page, end) =>
  page.evaluate((suffix) => {
    const real = window.fetch;
    window.fetch = async (...request) => {
      const response = await real(...request);
      if (request[1].method !== "POST" || !request[0].endsWith(suffix)) return response;
      window.fetch = real;
      throw new TypeError("lost");
    };
  }, end);

/** What the Copy button in `part` hands to the clipboard. */
export async function copied(part) {
  await part.evaluate(() => void (navigator.clipboard.writeText = async (text) => (window.copied = text)));
  await part.getByRole("button", { name: /^Cop/ }).click();
  return part.evaluate(() => window.copied);
}

export async function downloaded(button) {
  if (button.page().context().browser().browserType() === firefox) return handedOver(button);
  const [download] = await Promise.all([button.page().waitForEvent("download"), button.click()]);
  return readText(await download.createReadStream());
}

/** The file that a click hands to the browser. Playwright does not hear of Firefox's downloads. */
async function handedOver(button) {
  await button.evaluate(() => {
    const create = URL.createObjectURL;
    window.saved = new Promise((resolve) => {
      URL.createObjectURL = (blob) => (resolve(blob.text()), (URL.createObjectURL = create)(blob));
    });
  });
  await button.click();
  return button.evaluate(() => window.saved);
}

/** Chromium, or with TASKLOOM_BROWSER=firefox-esr that. */
export function launchBrowser() {
  const name = process.env.TASKLOOM_BROWSER ?? "chromium";
  const paths = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  const executablePath = paths.find(existsSync) ?? assert.fail(`${name} is not on PATH`);
  if (name !== "chromium") return firefox.launch({ executablePath, channel: "moz-firefox" });
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({ executablePath, args });
}

/**
 * @param {Scope} scope
 * @param {import("playwright-core").Browser} browser
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export async function open(scope, browser, url, options = {}) {
  // A null scheme is the system's own. Firefox ESR cannot emulate another.
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, colorScheme: null, ...options });
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => {
    const isRefusedRequest = message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isRefusedRequest) faults.push(message.text());
  });
  page.on("request", (request) => {
    const { origin, search } = new URL(request.url());
    const isEmbedded = /^(data|blob):/.test(request.url());
    if (!isEmbedded && (origin !== new URL(url).origin || search.includes("token"))) faults.push(`it asked for ${request.url()}`);
  });
  scope.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}
