// What waits for a person, on the live page: nothing is approved unread, and nothing goes to the wrong run.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { launchBrowser, newProject, open, untilRunIs, writing } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

const never = () => new Promise(() => {});

/** The second half of a double click, however long the page took to change under it. */
async function secondClick(page, x, y) {
  await page.mouse.move(x, y);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

test("a double click approves one call, and the focus goes on to the next card", async (t) => {
  const project = await newProject(t, () => "Merged.");
  const service = await project.serve();
  const run = await service.start([writing("a.txt"), writing("b.txt")]);
  const page = await open(t, browser, service.linkTo(run));
  await untilRunIs(page, "paused");

  const approve = page.getByRole("button", { name: "Approve" });
  const { x, y } = (await approve.first().boundingBox()) ?? assert.fail();
  await page.mouse.click(x + 5, y + 5);
  await approve.nth(1).waitFor({ state: "detached" });
  await page.locator(".approval:focus").waitFor();
  await secondClick(page, x + 5, y + 5);

  await page.getByRole("button", { name: /txt, completed/ }).waitFor();
  assert.equal((await service.report(run)).approvals.length, 1);
  assert.equal(["a.txt", "b.txt"].filter((name) => existsSync(join(project.cwd, name))).length, 1);
});

test("a file that appears after the preview is asked about again, and a denial stands at the top", async (t) => {
  const project = await newProject(t, ({ role, results }) =>
    role === "executor" && results.length === 0 ? { tool: "write_file", arguments: { path: "memo.md", content: "new\n" } } : "Done.",
  );
  const service = await project.serve();
  const page = await open(t, browser, service.linkTo(await service.start([{ id: "a", instruction: "Write.", tools: ["write"] }])));
  await untilRunIs(page, "paused");
  project.write("memo.md", "my notes\n");

  await page.getByRole("button", { name: "Approve" }).click();
  await page.locator(".preview .removed").getByText("my notes").waitFor();
  await page.getByLabel("Reason for denying").fill("Those are mine");
  await page.getByRole("button", { name: "Deny" }).click();

  await untilRunIs(page, "partial");
  assert.match(await page.locator("header .notice").filter({ hasText: "Denied:" }).innerText(), /write_file[^]*Those are mine/);
  assert.equal(project.read("memo.md"), "my notes\n");
  await page.locator(".axis .pause").first().waitFor();
});

test("a question is answered by one of its options", async (t) => {
  const project = await newProject(t, ({ results }) => results[0] ?? { tool: "ask_user", arguments: { question: "Which <b>year</b>?", options: ["2030", "2031"] } });
  const service = await project.serve(["--tools", "ask"]);
  const page = await open(t, browser, service.linkTo(await service.start([{ id: "a", instruction: "Ask.", tools: ["ask"] }])));

  await page.getByText("Which <b>year</b>?").waitFor();
  await page.getByRole("button", { name: "2031" }).click();

  await page.locator(".markdown").getByText("2031").waitFor();
});

test("Cancel goes to the run on the screen, with six tabs open, and does not turn into Resume", async (t) => {
  const project = await newProject(t, never);
  const service = await project.serve();
  const shown = await service.start([{ id: "a", instruction: "Wait." }]);
  const page = await open(t, browser, service.linkTo("last"));
  await untilRunIs(page, "running");
  const other = await service.start([{ id: "b", instruction: "Wait." }]);
  for (let tab = 0; tab < 6; tab++) {
    const another = await page.context().newPage();
    await another.goto(service.linkTo(other));
    await untilRunIs(another, "running");
  }

  await page.bringToFront();
  const { x, y, width } = (await page.getByRole("button", { name: "Cancel run" }).boundingBox()) ?? assert.fail();
  await page.mouse.click(x + width / 4, y + 5);
  const resume = (await page.getByRole("button", { name: "Resume" }).boundingBox()) ?? assert.fail();
  await secondClick(page, resume.x + 5, resume.y + 5);

  assert.deepEqual([(await service.report(shown)).status, (await service.report(other)).status], ["cancelled", "running"]);
});

test("a waiting run stays first in a long list, which can be searched and paged", async (t) => {
  const project = await newProject(t, () => "Done.");
  const service = await project.serve();
  await service.start([writing("a.txt")], "The one that waits");
  for (let n = 0; n < 60; n++) await service.start([{ id: "a", instruction: "Go." }], `Goal number ${n}.`);
  const page = await open(t, browser, service.linkTo(""), { viewport: { width: 390, height: 800 } });
  const runs = page.locator(".runs b");

  await runs.nth(50).waitFor();
  assert.equal(await runs.first().innerText(), "The one that waits");
  await page.getByRole("button", { name: "Older runs" }).click();
  await runs.nth(60).waitFor();
  await page.getByLabel("Find a run").fill("NUMBER 17.");
  await runs.nth(2).waitFor({ state: "detached" });
  assert.deepEqual(await runs.allInnerTexts(), ["The one that waits", "Goal number 17."]);

  await runs.first().click();
  assert.ok(((await page.getByRole("button", { name: "Approve" }).boundingBox())?.height ?? 0) >= 44);
});
