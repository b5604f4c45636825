// Changing a run and bringing it up to date: what is foretold, what is shown afterwards, and undo.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { CONTRACTS, cellOf, reader, tableOf } from "./contracts.js";
import { PHONE, isInView, launchBrowser, newProject, open, untilRunIs, writing } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

const WRITE = ["--allow", "write"];
const FILES = { "alder.pdf": CONTRACTS["alder.pdf"], "birch.txt": CONTRACTS["birch.txt"] };

async function finished(t, tasks, { model = reader, files = FILES, options } = {}) {
  const project = await newProject(t, model, files);
  await project.runPlan(tasks, 0, WRITE);
  const service = await project.serve(WRITE);
  const page = await open(t, browser, service.linkTo("last"), options);
  await untilRunIs(page, "completed");
  return { project, service, page, forecast: page.getByRole("region", { name: "Rerun" }) };
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

async function startRerun(page) {
  const shown = await page.locator(".origin code").innerText();
  await press(page, "Start the rerun");
  await page.locator(".origin a").getByText(shown).waitFor();
  await untilRunIs(page, "completed");
}

/** The first sheet of the workbook that `button` downloads, as LibreOffice reads it. */
async function inLibreOffice({ cwd }, button) {
  const [download] = await Promise.all([button.page().waitForEvent("download"), button.click()]);
  const root = join(cwd, "..");
  await download.saveAs(join(root, "book.xlsx"));
  const profile = `-env:UserInstallation=${pathToFileURL(join(root, "office"))}`;
  execFileSync("soffice", [profile, "--headless", "--convert-to", "csv", "book.xlsx"], { cwd: root, stdio: "ignore" });
  return readFileSync(join(root, "book.csv"), "utf8");
}

test("a change in words shows its plan and its cost, and that very plan runs", async (t) => {
  let plans = 0;
  const { page, forecast, service } = await finished(t, tableOf(), { model: (question) => ((plans += question.role === "planner"), reader(question)) });

  await page.getByLabel("The change, in words").fill("Add the notice period");
  await page.keyboard.press("Enter");
  await forecast.locator(".added").getByText("notice").waitFor();
  const [, low, high] = (await forecast.innerText()).match(/about ([\d,]+) to ([\d,]+) tokens, or \$/).map((it) => Number(it.replaceAll(",", "")));
  assert.equal((await service.get("v1/runs")).length, 1);
  await startRerun(page);

  const changes = page.getByRole("table", { name: "Changes in terms" });
  assert.deepEqual(await changes.locator("th, td").allInnerTexts(), ["terms", "notice", "birch.txt", "30 days"]);
  assert.doesNotMatch(await page.locator(".overview").innerText(), /[{}]/);
  const { input_tokens } = (await service.report("last")).usage;
  assert.ok(low / 2 < input_tokens && input_tokens < 2 * high, `${input_tokens} is far from ${low} to ${high}`);
  assert.equal(plans, 1);
});

test("a column is added and reworded without the planner", async (t) => {
  const asked = [];
  const { page, forecast } = await finished(t, tableOf(), { model: (question) => (asked.push(question.role === "executor" ? question.fields.join() : question.role), reader(question)) });
  asked.length = 0;

  await page.getByText("Add or reword a column").click();
  await page.getByLabel("Name").fill("city");
  await press(page, "See what it costs");
  await forecast.getByText(/It would take about/).waitFor();
  await startRerun(page);
  assert.match(await cellOf(page, "birch.txt", "city").innerText(), /Akron/);

  await page.getByText("Add or reword a column").click();
  await page.getByLabel("Which").selectOption("law");
  await page.getByLabel("What it holds").fill("Not the home state");
  await press(page, "See what it costs");
  await forecast.locator(".removed").getByText("The governing law").waitFor();
  await startRerun(page);
  assert.deepEqual(asked, ["city", "city", "aggregator", "law", "law", "aggregator"]);
});

test("a rerun that leaves the workbook unchanged foretells that, and offers the file", async (t) => {
  const { project, page, forecast } = await finished(t, tableOf({ save: "terms.xlsx" }));
  await press(page, "Rerun");
  await forecast.getByText("Nothing would be redone.").waitFor();

  project.write("birch.txt", `${FILES["birch.txt"]} Signed.`);
  await press(page, "Rerun");
  const under = (heading) => forecast.locator("section").filter({ hasText: heading }).locator("code").allInnerTexts();
  await forecast.getByText("Would be redone").first().waitFor();
  await forecast.getByText("birch.txt changed").waitFor();
  assert.deepEqual([await under("Would be redone"), await under("May be redone")], [["terms.1 (birch.txt)"], ["terms", "@aggregator"]]);
  await startRerun(page);

  const files = page.getByRole("region", { name: "Files" });
  assert.match(await files.innerText(), /terms.xlsx\s+unchanged/);
  for (const button of [files.getByRole("button", { name: "Download" }), page.getByRole("button", { name: "All as XLSX" })]) {
    assert.match(await inLibreOffice(project, button), /alder.pdf,Delaware,12000\nbirch.txt,Ohio,900/);
  }
  const report = await open(t, browser, await project.report());
  assert.match(await inLibreOffice(project, report.getByRole("button", { name: "Download" })), /birch.txt,Ohio,900/);
});

test("the first run names its newer one, and a rerun of it calls an edited file changed", async (t) => {
  const { project, page, forecast } = await finished(t, tableOf());
  project.write("birch.txt", FILES["birch.txt"].replace("900", "950"));
  await project.taskloom(["rerun", "last"]);
  await page.getByText("A newer run of this exists").waitFor();

  await press(page, "Rerun");
  await forecast.locator("section").filter({ hasText: "Changed since this run" }).getByText("birch.txt").waitFor();
  await startRerun(page);

  assert.match(await page.getByRole("region", { name: "What changed" }).innerText(), /900\s+950[^]*birch.txt\s+changed/);
  for (const name of ["terms.0, completed, reused", "terms.1, completed, changed"]) await page.getByRole("button", { name }).first().waitFor();
  assert.equal(await page.getByText("A newer run").count(), 0);
});

test("a list's differences are the cells that changed, and its new and gone rows", async (t) => {
  const query = { id: "stock", call: { tool: "query_table", arguments: { path: "stock.csv" } }, output_schema: { type: "array" } };
  const { project, page } = await finished(t, [query], { files: { "stock.csv": "part,count,bin\nbolt,4,A\nnut,7,B\npin,1,C\n" } });
  project.write("stock.csv", "part,count,bin\naxle,2,D\nbolt,4,A\nnut,9,B\n");

  await press(page, "Rerun");
  await startRerun(page);

  const rows = await page.getByRole("table", { name: "Changes in stock" }).locator("tbody tr").allInnerTexts();
  assert.deepEqual(rows.map((row) => row.trim().split(/\s+/).join(" ")), ["axle new axle 2 D", "nut 7 9", "pin gone pin 1 C"]);
});

test("undo says beforehand what it will do with each file, and after a reload what it did", async (t) => {
  const edit = { id: "edit", call: { tool: "edit_file", arguments: { path: "old.txt", old: "old", new: "new" } } };
  const { project, page } = await finished(t, [writing("made.txt"), writing("mine.txt"), edit], { files: { "old.txt": "old\n" } });
  const files = page.getByRole("region", { name: "Files" });
  project.write("mine.txt", "my own\n");

  await press(page, "Undo");
  await files.getByText(/Will be deleted: made.txt\s+Will be restored: old.txt\s+Will be left alone.*: mine.txt/).waitFor();
  await press(page, "Put the files back");
  await files.getByText("Put back 2 files.").waitFor();
  assert.deepEqual([project.read("old.txt"), project.read("mine.txt")], ["old\n", "my own\n"]);

  await page.reload();
  await files.getByText("undone: deleted").waitFor();
  assert.match(await files.innerText(), /made.txt\s+undone: deleted[^]*old.txt\s+undone: restored/);
  project.write("mine.txt", "new\n");
  for (const name of ["Undo", "Put the files back"]) await press(page, name);
  await files.getByText("Put back 1 file.").waitFor();
  assert.equal(await files.getByRole("button", { name: "Undo" }).count(), 0);
});

test("an answer is changed, and the rerun uses the new one without asking", async (t) => {
  const project = await newProject(t, ({ results }) => results[0] ?? { tool: "ask_user", arguments: { question: "Which year?", options: ["2030", "2031"] } });
  const service = await project.serve(["--tools", "ask"]);
  const page = await open(t, browser, service.linkTo(await service.start([{ id: "a", instruction: "Ask.", tools: ["ask"] }])));
  await press(page, "2030");
  await untilRunIs(page, "completed");

  await page.getByLabel("Another answer").fill("2031");
  await press(page, "Change the answer");
  await startRerun(page);

  await page.locator(".markdown").getByText("2031").waitFor();
  await page.getByRole("region", { name: "Your answers" }).getByText("Which year? 2031").waitFor();
});

test("on a phone, the forecast is not under the task's sheet", async (t) => {
  const { page, forecast } = await finished(t, [{ id: "a", instruction: "Go." }], { model: () => "Done.", options: PHONE });
  await page.getByRole("button", { name: "a, completed" }).first().click();

  await press(page, "Redo this task");

  for (const part of [forecast.getByText("forced"), forecast.getByRole("button", { name: "Start the rerun" })]) assert.ok(await isInView(part));
});
