// Starting a run: what is on the screen is what runs, and the focus is never lost.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { PHONE, isInView, launchBrowser, newProject, open, untilRunIs } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

const planOf = (...tasks) => JSON.stringify({ tasks });

async function form(t, model, options) {
  const service = await (await newProject(t, model)).serve();
  const page = await open(t, browser, service.linkTo(""), options);
  await page.getByLabel("Goal").fill("Greet");
  return { service, page, plan: page.getByLabel("Plan as JSON or TOML") };
}

test("with an edited plan on the screen, the button in view runs that plan", async (t) => {
  const { page, plan } = await form(t, ({ role, task }) => (role === "planner" ? planOf({ id: "a", instruction: "Hello." }) : task), { viewport: { width: 1280, height: 640 } });
  await page.getByRole("button", { name: "Show the plan first" }).click();
  await plan.waitFor();
  await plan.fill((await plan.inputValue()).replace("Hello", "Hail"));

  const run = page.getByRole("button", { name: /^Run/ });
  assert.ok(await isInView(run));
  await run.click();

  await page.locator(".markdown").getByText("Hail.").waitFor();
  assert.equal(await page.locator("h1:focus").innerText(), "Greet");
});

test("every field outlives a reload, and a sample that is no number is refused", async (t) => {
  const { page, plan, service } = await form(t, () => '["a", "b", "c", "d"]');
  const tasks = [{ id: "list", instruction: "List ${inputs.kind}." }, { id: "each", depends_on: ["list"], for_each: "${list}", instruction: "Do ${item}." }];
  const sample = page.getByLabel("Items to try");
  for (const bad of ["3-5", "0", "2.5"]) {
    await sample.fill(bad);
    await page.getByRole("button", { name: "Run goal" }).click();
    await page.getByRole("alert").getByText(`"${bad}" is none`).waitFor();
  }
  assert.deepEqual(await service.get("v1/runs"), []);
  await sample.fill("3");
  await page.getByText("Or run a written plan").click();
  await plan.fill(JSON.stringify({ goal: "Go", inputs: { kind: { description: "What to list" } }, tasks }));
  await page.getByLabel("What to list").fill("letters");

  await page.reload();
  assert.equal(await page.getByLabel("What to list").inputValue(), "letters");
  await page.getByRole("button", { name: "Run plan" }).click();

  await untilRunIs(page, "partial");
  assert.equal((await service.report("last")).tasks.filter((task) => task.item_of && task.status === "completed").length, 3);
});

test("the plan is shown first for a goal that needs questions, the planner's own and a task's", async (t) => {
  const { page, plan } = await form(t, ({ prompt }) =>
    prompt.includes("In which language? Dutch")
      ? planOf({ id: "whom", instruction: "Ask whom to greet in Dutch.", tools: ["ask"] })
      : { tool: "ask_user", arguments: { question: "In which language?", options: ["Dutch", "Thai"] } });

  await page.getByRole("button", { name: "Show the plan first" }).click();
  await page.getByRole("button", { name: "Dutch" }).click();

  await plan.waitFor();
  assert.match(await plan.inputValue(), /greet in Dutch[^]*"ask"/);
});

for (const [where, options] of Object.entries({ desktop: { viewport: { width: 1280, height: 500 } }, phone: PHONE })) {
  test(`on a ${where}, the focus never hides under the bar`, async (t) => {
    const service = await (await newProject(t, () => "Done.")).serve();
    const tasks = [...Array(6).keys()].map((n) => ({ id: `t${n}`, instruction: "Go.", depends_on: n > 0 ? [`t${n - 1}`] : [] }));
    const page = await open(t, browser, service.linkTo(await service.start(tasks)), options);
    await untilRunIs(page, "completed");

    for (const control of [page.getByRole("button", { name: "Raw" }), page.getByLabel("Follow-up"), page.getByLabel("The change, in words")]) {
      await control.evaluate((element) => scrollBy(0, element.getBoundingClientRect().top - 2));
      assert.ok(!(await isInView(control)));
      await control.focus();
      assert.ok(await isInView(control));
    }
  });
}
