// Checking a result and bringing it up to date.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { copied, downloaded, launchBrowser, newProject, open, untilRunIs, writing } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

const FILES = { "ash.txt": "The fee is 900 a month.", "elm.txt": "The fee is 1,200 a month.", "oak.txt": "No fee is named." };
const SCHEMA = { type: "object", properties: { fee: { type: "number" }, note: { type: "string" }, clause: { type: "string", format: "quote" } } };
const TASKS = [
  { id: "files", call: { tool: "list_files", arguments: { glob: "*.txt" } } },
  { id: "fees", depends_on: ["files"], for_each: "${files}", attach: ["${item}"], instruction: "Give the fee in ${item}.", output_schema: SCHEMA },
  { ...writing("out/memo.md"), id: "memo" },
];

function model({ role, prompt }) {
  if (role !== "executor") return `**Total:** 120*84.50*0.95, in src/__init__.py. Of ${prompt.match(/"fee":\d+/g)?.length}.`;
  const [clause, fee] = prompt.match(/The fee is ([\d,]+)/) ?? [];
  return clause ? JSON.stringify({ fee: Number(fee.replace(",", "")), note: "=1+1", clause }) : "FAILED: no fee";
}

async function finishedRun(t, where) {
  const project = await newProject(t, model, FILES);
  await project.runPlan(TASKS, 3, ["--allow", "write"]);
  const url = where === "report" ? await project.report() : (await project.serve(["--allow", "write"])).linkTo("last");
  return { project, page: await open(t, browser, url) };
}

for (const where of ["report", "page"]) {
  test(`the ${where} shows a fan-out as a table with evidence, and the files and the answer as they are`, async (t) => {
    const { page } = await finishedRun(t, where);
    const table = page.getByRole("region", { name: "Rows of fees" });
    const inputs = () => table.locator("tbody th").allInnerTexts();

    await page.getByRole("button", { name: "fees, partial, 2 of 3, 1 failed" }).click();
    assert.match(await page.locator(".detail .figures").innerText(), /Model calls\s+3/);
    for (let click = 0; click < 2; click++) await table.getByRole("button", { name: "fee", exact: true }).click();
    assert.deepEqual(await inputs(), ["elm.txt", "ash.txt", "oak.txt"]);
    await table.getByLabel("Filter rows").fill("1200");
    await table.locator("summary").click();
    assert.match(await table.locator(".evidence").innerText(), /The fee is 1,200\s+elm.txt/);
    assert.match(await copied(table), /\nelm.txt\tcompleted\t1200\t'=1\+1\t/);
    assert.match(await downloaded(table.getByRole("button", { name: "CSV" })), /ash.txt,900/);
    assert.match(await downloaded(table.getByRole("button", { name: "XLSX" })), /^PK/);

    await table.getByRole("button", { name: "elm.txt" }).click();
    await page.locator(".detail").getByText("Give the fee in elm.txt.", { exact: true }).waitFor();
    assert.match(page.url(), /task=fees\.1/);
    await page.evaluate(() => history.back());
    await page.locator(".detail").waitFor({ state: "hidden" });

    const [files, answer] = ["Files", "Answer"].map((name) => page.getByRole("region", { name, exact: true }));
    await files.getByText("out/memo.md").click();
    await files.getByText("+new").waitFor();
    assert.equal(await downloaded(files.getByRole("button", { name: "Download" })), "new\n");
    assert.match(await answer.locator(".markdown").innerText(), /^Total: 120\*84.50\*0.95, in src\/__init__.py/);
    await answer.getByRole("button", { name: "Raw" }).click();
    assert.equal(await answer.locator(".raw").innerText(), await copied(answer));

    await page.getByLabel("Sort").selectOption("Most tokens first");
    assert.equal(await page.locator("button.lane b").first().innerText(), "fees");
    await page.getByLabel("Find a task").fill("1200 a month");
    await page.locator("button.lane").getByText("file elm.txt").waitFor();
    assert.deepEqual(await page.locator("button.lane b").allInnerTexts(), ["fees.1"]);
  });
}

test("a rerun is shown first, links back, and says what changed; files are put back", async (t) => {
  const { project, page } = await finishedRun(t, "page");
  project.write("ash.txt", "The fee is 950 a month.");

  await page.getByRole("button", { name: "Rerun" }).click();
  assert.equal(await page.getByRole("button", { name: "Resume" }).count(), 0);
  await page.getByRole("region", { name: "Rerun" }).getByText(/ash.txt/).waitFor();
  await page.getByRole("button", { name: "Start the rerun" }).click();
  const changes = page.getByRole("region", { name: "What changed" });
  assert.match(await changes.getByRole("row", { name: "ash.txt" }).getByRole("cell").first().innerText(), /^900\s+950$/);
  await changes.getByText(/redone: .*ash.txt/).waitFor();

  await page.getByRole("button", { name: "fees.1, completed" }).click();
  await page.getByRole("button", { name: "Redo this task" }).click();
  await page.locator(".forecast section").filter({ hasText: "Would be redone" }).getByText("fees.1").waitFor();

  await page.locator(".origin a").click();
  for (const name of ["Undo", "Put the files back"]) await page.getByRole("button", { name }).click();
  await page.getByText("Put back 1 file.").waitFor();
  assert.throws(() => project.read("out/memo.md"), /ENOENT/);
});

test("a plan is seen and edited, tried on a sample, finished and followed up", async (t) => {
  const tasks = [{ id: "list", instruction: "List." }, { id: "each", depends_on: ["list"], for_each: "${list}", instruction: "Greet ${item}." }];
  const project = await newProject(t, ({ role, prompt, task }) => {
    if (role === "planner") return JSON.stringify({ tasks: prompt.includes("Its answer: Merged.") ? [{ id: "more", instruction: "More." }] : tasks });
    return role === "aggregator" ? "Merged." : task.startsWith("List") ? '["Ada", "Bo"]' : task.split("\n")[0];
  });
  const page = await open(t, browser, (await project.serve()).linkTo(""));

  await page.getByLabel("Goal").fill("Greet all");
  await page.getByRole("button", { name: "Show the plan first" }).click();
  const plan = page.getByLabel("Plan as JSON or TOML");
  await plan.waitFor();
  await plan.fill(`${(await plan.inputValue()).replace("Greet ${item}", "${inputs.word} ${item}")}\n[inputs]\nword = { description = "A greeting" }`);
  await page.getByLabel("A greeting").fill("Hail");
  await page.getByLabel("Items to try").fill("1");
  await page.getByRole("button", { name: "Run plan" }).click();
  for (const name of ["Do the rest", "Start the rerun"]) await page.getByRole("button", { name }).click();
  await untilRunIs(page, "completed");
  await page.getByRole("region", { name: "Rows of each" }).getByText("Hail Bo.").waitFor();

  await page.getByLabel("Follow-up").fill("And then?");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "more, completed" }).waitFor();
});

test("sub-plans, agents, failed attempts and long names can be told apart, and the arrows follow the screen", async (t) => {
  const project = await newProject(t, ({ role, prompt, task }) => {
    if (role === "planner") return JSON.stringify({ tasks: [{ id: "inner", instruction: prompt.includes("inner failed") ? "Mend." : "Break." }] });
    return task.startsWith("Break") ? "FAILED: it broke" : "Done.";
  }, {}, '[agents.lawyer]\ndescription = "Law"');
  const alike = [...Array(10).keys()].map((n) => ({ id: `extract_the_terms_from_the_quote_of_the_supplier_${n}`, instruction: "Go." }));
  await project.runPlan([...alike, { id: "deep", subplan: true, agent: "lawyer", instruction: "Dig." }]);
  const page = await open(t, browser, await project.report());

  const names = await page.locator(".graph .row b").allInnerTexts();
  assert.equal(new Set(names).size, 11);
  assert.ok(await page.locator(".graph .row b").evaluateAll((all) => all.every((name) => name.scrollWidth <= name.clientWidth)));
  await page.locator(".graph button").first().focus();
  const top = () => page.evaluate(() => document.activeElement.getBoundingClientRect().top + scrollY);
  for (let press = 0; press < 11; press++) {
    const before = await top();
    await page.keyboard.press("ArrowDown");
    assert.ok((await top()) >= before);
  }
  await page.getByRole("button", { name: "deep.inner, completed" }).first().click();
  await page.locator(".detail").getByText(/earlier attempt failed.*it broke/).waitFor();
  await page.locator(".detail .tag").getByText("lawyer").waitFor();
  await page.getByRole("row", { name: "of which lawyer" }).waitFor();
});

test("a report of a run that has not ended is private, and says when that was", async (t) => {
  const project = await newProject(t, () => "Done.");
  project.write("../run.html", "");
  await project.runPlan([writing("a.txt")], 4);
  const url = await project.report();
  assert.equal(statSync(fileURLToPath(url)).mode & 0o77, 0);
  const page = await open(t, browser, url);
  await untilRunIs(page, "paused when this was saved");
  await page.locator(".origin").getByText(/saved .*20\d\d/).waitFor();
});

test("rows sort amounts as numbers, match across line breaks, and say what is empty and what a download holds", async (t) => {
  const rows = { a: { sum: "$1,200", note: "net thirty\ndays" }, b: { sum: "$900.5", note: "" }, c: { sum: "-$40", note: "" }, d: { sum: "$900.25", note: "" }, e: { sum: null, note: null } };
  const project = await newProject(t, ({ task }) => JSON.stringify(task.startsWith("List") ? Object.keys(rows) : (rows[task[0]] ?? "Done.")));
  await project.runPlan([{ id: "list", instruction: "List." }, { id: "each", depends_on: ["list"], for_each: "${list}", instruction: "${item}", output_schema: { type: "object" } }]);
  const table = (await open(t, browser, await project.report())).getByRole("region", { name: "Rows of each" });
  const inputs = async () => (await table.locator("tbody th").allInnerTexts()).join("");

  await table.getByRole("button", { name: "sum" }).click();
  assert.equal(await inputs(), "cdbae");
  assert.equal(await table.locator(".state").last().innerText(), "empty");
  await table.getByLabel("Filter rows").fill("thirty days");
  assert.equal(await inputs(), "a");
  assert.equal((await downloaded(table.getByRole("button", { name: "All as CSV" }))).match(/^[a-e],/gm).length, 5);
});

test("the page shows the memories that a run was given, and forgets one for good", async (t) => {
  const project = await newProject(t, () => "Priya.");
  await project.taskloom(["memory", "add", "Priya owns the office move"]);
  const plan = 'goal = "Who owns the office move?"\n[[tasks]]\nid = "a"\ninstruction = "Who owns the office move?"';
  project.write("ask.toml", plan);
  await project.taskloom(["run", "--plan", "ask.toml"]);
  const page = await open(t, browser, (await project.serve()).linkTo("last"));
  const memories = page.getByRole("region", { name: "Memories it was given" });

  await memories.getByText("Priya owns the office move").waitFor();
  await memories.getByRole("button", { name: "Forget" }).click();
  await memories.getByText("Forgotten").waitFor();
  await page.reload();

  await memories.getByText("Forgotten").waitFor();
  await project.taskloom(["memory", "export", "-o", "left.jsonl"]);
  assert.doesNotMatch(project.read("left.jsonl"), /Priya owns the office move/);
});
