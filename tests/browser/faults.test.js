// The live page when something goes wrong: the token, the network, the service or the model.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { TOKEN, isInView, launchBrowser, loseNextReply, newProject, open, untilRunIs, writing } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

const planner = ({ role }) => (role === "planner" ? JSON.stringify({ tasks: [{ id: "a", instruction: "Go." }] }) : "Done.");

test("a token with a stray character gives the form, and a typed goal outlives that and a reload", async (t) => {
  const service = await (await newProject(t, planner)).serve();
  const page = await open(t, browser, service.linkTo(""));
  await page.getByLabel("Goal").fill("A long goal");

  await page.evaluate((token) => (location.hash = `token=${token}。`), TOKEN);
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await page.reload();

  assert.equal(await page.getByLabel("Goal").inputValue(), "A long goal");
});

test("a fault in a plan is in view, with its line", async (t) => {
  const service = await (await newProject(t, planner)).serve();
  const page = await open(t, browser, service.linkTo(""), { viewport: { width: 1280, height: 800 } });
  await page.getByText("Or run a written plan").click();
  await page.getByLabel("Plan as JSON").fill(JSON.stringify({ goal: "Go", tasks: [{ id: "a", depend_on: [] }] }, null, 2));
  await page.keyboard.press("Control+Enter");

  const { y, height } = await page.getByRole("alert").getByText("line 6").boundingBox();
  assert.ok(y >= 0 && y + height <= 800);
});

test("a submit whose reply is lost starts one run, however often it is sent", async (t) => {
  const service = await (await newProject(t, planner)).serve();
  const page = await open(t, browser, service.linkTo(""));
  await loseNextReply(page, "v1/runs");
  await page.getByLabel("Goal").fill("Once");

  for (let press = 0; press < 2; press++) {
    await page.getByRole("button", { name: "Run goal" }).click();
    await page.locator(".runs b").waitFor();
  }

  await untilRunIs(page, "completed");
  assert.equal((await service.get("v1/runs")).length, 1);
});

test("what failed while the service was down is cleared and loaded once it is back", async (t) => {
  const project = await newProject(t, planner);
  const service = await project.serve();
  const page = await open(t, browser, service.linkTo(await service.start([{ id: "a", instruction: "Go." }])));
  await untilRunIs(page, "completed");

  await service.stop();
  await page.getByRole("button", { name: "Rerun" }).click();
  await page.getByRole("button", { name: "a, completed" }).first().click();
  await page.locator(".detail").getByText("does not answer").waitFor();
  await project.serve([], new URL(service.url).port);

  await page.locator(".steps li").first().waitFor();
  await page.waitForFunction(() => !document.body.innerText.includes("does not answer"));
});

test("a run says what it is waiting for", async (t) => {
  let limit;
  const limited = new Promise((resolve) => (limit = () => resolve({ status: 429 })));
  const service = await (await newProject(t, () => limited)).serve();
  const page = await open(t, browser, service.linkTo(""));
  await page.getByLabel("Goal").fill("Go");
  await page.keyboard.press("Control+Enter");

  await page.getByText("Waiting for the planner's model").waitFor();
  limit();
  await page.getByText(/Waiting to ask the model again: .*(Slow down|rate limit)/).waitFor();
});

test("a rerun whose reply is lost starts once, however often it is pressed", async (t) => {
  const service = await (await newProject(t, planner)).serve();
  const page = await open(t, browser, service.linkTo(await service.start([{ id: "a", instruction: "Go." }])));
  await page.getByRole("button", { name: "Rerun" }).click();
  await loseNextReply(page, "/rerun");

  await page.getByRole("button", { name: "Start the rerun" }).click();
  await page.getByText("A newer run of this exists").waitFor();
  await page.getByRole("button", { name: "Start the rerun" }).click();

  await page.locator(".origin").getByText("repeats").waitFor();
  assert.equal((await service.get("v1/runs")).length, 2);
});

test("a denial that loses a race says so until that is dismissed", async (t) => {
  const project = await newProject(t, planner);
  const service = await project.serve();
  const page = await open(t, browser, service.linkTo(await service.start([writing("a.txt")])));
  await untilRunIs(page, "paused");
  let release;
  const approved = new Promise((resolve) => (release = resolve));
  await page.route("**/approvals/*", (route) => approved.then(() => route.continue()));

  await page.getByRole("button", { name: "Deny" }).click();
  await project.taskloom(["approve", "last"]);
  release();

  await untilRunIs(page, "completed");
  const message = page.getByRole("alert").filter({ hasText: /Your denial of write_file .* had no effect.*already approved/ });
  assert.ok(await isInView(message));
  await message.getByRole("button", { name: "Dismiss" }).click();
  assert.equal(await message.count(), 0);
});

test("the service's death is in view at the foot of a long page", async (t) => {
  const service = await (await newProject(t, planner)).serve();
  const page = await open(t, browser, service.linkTo(await service.start([{ id: "a", instruction: "Go." }])), { viewport: { width: 700, height: 400 } });
  await untilRunIs(page, "completed");
  await page.getByRole("region", { name: "Usage" }).scrollIntoViewIfNeeded();

  await service.stop();

  assert.ok(await isInView(page.getByRole("alert").getByText("does not answer")));
  assert.ok(await page.evaluate(() => scrollY > 300));
});

test("a denied call and a rejected quote are told in a person's words, with the file", async (t) => {
  const project = await newProject(t, ({ role }) => (role === "executor" ? '{"clause": "The fee is waived"}' : "Merged."), { "ash.txt": "The fee is 900." });
  const service = await project.serve();
  const output_schema = { type: "object", properties: { clause: { type: "string", format: "quote" } } };
  const page = await open(t, browser, service.linkTo(await service.start([writing("memo.md"), { id: "fee", instruction: "Quote.", attach: ["ash.txt"], output_schema }])));

  await page.getByRole("button", { name: "Deny" }).click();
  await untilRunIs(page, "failed");

  const text = await page.locator(".overview").innerText();
  assert.match(text, /Denied: write_file of memo.md/);
  assert.match(text, /was denied, so memo.md was left as it was/);
  assert.match(text, /quoted words that are not in ash.txt:\s+- clause: "The fee is waived"/);
  assert.doesNotMatch(text, /Do not try|you were shown|Copy one/);
});
