// Checking a table's cells against their documents, and deciding them.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { CONTRACTS, SUPPLY, cellOf, pdfOf, reader, tableOf } from "./contracts.js";
import { PHONE, copied, isInView, launchBrowser, newProject, open, untilRunIs } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

async function reviewed(t, { files = CONTRACTS, exit = 3, table, options, isReport, model = reader } = {}) {
  const project = await newProject(t, model, files);
  await project.runPlan(tableOf(table), exit);
  const service = isReport ? null : await project.serve();
  const page = await open(t, browser, service?.linkTo("last") ?? (await project.report()), options);
  const [panel, region] = [page.getByRole("complementary", { name: "Cell" }), page.getByRole("region", { name: "Table terms" })];
  await region.locator(".grid tbody tr").first().waitFor();
  return { project, service, page, panel, table: region };
}

/** The edges of the mark on the picture, as shares of it. */
async function markedOn(panel) {
  const [mark, sheet] = [await panel.locator(".sheet mark.current").boundingBox(), await panel.getByRole("img").boundingBox()];
  return { left: (mark.x - sheet.x) / sheet.width, right: (mark.x + mark.width - sheet.x) / sheet.width, middle: (mark.y + mark.height / 2 - sheet.y) / sheet.height };
}

function assertNear(found, expected) {
  for (const edge of Object.keys(expected)) assert.ok(Math.abs(found[edge] - expected[edge]) < 0.012, JSON.stringify([found, expected]));
}

test("a cell shows its PDF's page beside the table; the true clause is found, and the cell corrected, by keyboard", async (t) => {
  const { page, panel, table, service } = await reviewed(t);
  await cellOf(page, "alder.pdf", "law").focus();
  await page.keyboard.press("Enter");

  await panel.getByRole("img", { name: "Page 2 of alder.pdf" }).waitFor();
  // "laws of Delaware" starts the third line, and is 93 points wide.
  assertNear(await markedOn(panel), { left: 72 / 612, right: 165 / 612, middle: 116 / 792 });
  assert.ok((await isInView(panel.locator(".sheet mark"))) && (await isInView(cellOf(page, "alder.pdf", "law"))));

  await page.keyboard.press("/");
  await page.keyboard.type("governed");
  await panel.getByRole("img", { name: "Page 3 of alder.pdf" }).waitFor();
  for (const key of ["Escape", "e"]) await page.keyboard.press(key);
  await page.keyboard.type("California");
  await page.keyboard.press("Tab");
  await page.keyboard.type("the laws of Nevada");
  await page.keyboard.press("Enter");
  await panel.getByRole("alert").getByText("alder.pdf does not have the words").waitFor();
  await panel.getByLabel("The document's words").fill("the laws of California");
  await page.keyboard.press("Enter");

  await table.getByRole("button", { name: "law: California, corrected, awaits a rerun" }).waitFor();
  await panel.getByText("The model gave Delaware").waitFor();
  const [stored] = await service.get("v1/runs/last/tasks/terms/cells");
  assert.deepEqual([stored.value, stored.page], ["California", 3]);
  await table.getByText("lack the decisions on 1 cell").waitFor();
  await page.keyboard.press("u");
  await table.getByRole("button", { name: "law: Delaware, checked", exact: true }).waitFor();
  await page.keyboard.press("Escape");
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "law: Delaware, checked");
});

test("a scan is shown with the quote marked where OCR found it", async (t) => {
  const paper = await browser.newPage({ viewport: { width: 1000, height: 600 } });
  await paper.setContent(`<body style="font: 32px/60px serif; margin: 60px; background: white">Received with thanks from Alder for the hire of one shed.<br>
    Payment was made in full upon delivery.<br>Note well: <span>The fee is 740</span> for the whole season.`);
  const [box, scan] = [await paper.locator("span").boundingBox(), await paper.screenshot()];
  await paper.close();
  const { page, panel } = await reviewed(t, { files: { "receipt.png": scan }, table: { files: "*.png" }, exit: 0 });

  await cellOf(page, "receipt.png", "fee").click();

  assertNear(await markedOn(panel), { left: box.x / 1000, right: (box.x + box.width) / 1000, middle: (box.y + box.height / 2) / 600 });
});

test("a file that has changed since the run is not shown, and the text that was read is", async (t) => {
  const { project, page, panel } = await reviewed(t);
  project.write("alder.pdf", pdfOf([SUPPLY[0], ["Nothing here is under the laws of Delaware."]]));

  await cellOf(page, "alder.pdf", "law").click();

  await panel.getByText("the file has changed since this run").waitFor();
  assert.equal(await panel.getByRole("img").count(), 0);
  assert.match(await panel.getByRole("document").innerText(), /organized under the\s+laws of Delaware, with offices/);
});

for (const where of ["report", "page"]) {
  test(`the ${where} marks, counts and filters cells by status and column, and shows the text around a quote`, async (t) => {
    const { page, panel, table } = await reviewed(t, { isReport: where === "report" });
    const files = () => table.locator(".grid tbody th").allInnerTexts();

    assert.deepEqual(await table.getByRole("group").getByRole("button").allInnerTexts(), ["1 doubtful", "5 checked", "2 not stated"]);
    assert.doesNotMatch(await table.innerText(), /completed/);
    await table.getByRole("button", { name: "fee", exact: true }).click();
    assert.deepEqual(await files(), ["birch.txt", "alder.pdf", "cedar.txt", "dogwood.txt"]);
    await table.getByRole("button", { name: "1 doubtful" }).click();
    assert.deepEqual(await files(), ["cedar.txt"]);
    await table.getByRole("button", { name: "1 doubtful" }).click();
    await table.getByLabel("Column").selectOption("law");
    await table.getByRole("button", { name: "3 checked" }).click();
    assert.equal(await copied(table), "File\tlaw\nbirch.txt\tOhio\nalder.pdf\tDelaware\ncedar.txt\tTexas");

    await cellOf(page, "birch.txt", "law").click();
    assert.equal(await panel.locator("mark").innerText(), "laws of\nOhio");
    assert.match(await panel.getByRole("document").innerText(), /^Lease <b>of<\/b> a shed[^]*Akron/);
    await page.keyboard.press("ArrowDown");
    await panel.getByText("page 2").first().waitFor();
    assert.equal(await panel.getByRole("button", { name: "Confirm" }).count(), where === "report" ? 0 : 1);
  });
}

test("the keyboard takes a person through each queue, and only the sample measures accuracy", async (t) => {
  const { page, panel, table } = await reviewed(t);
  const at = (words) => panel.locator(".progress").getByText(words).waitFor();

  await table.getByRole("button", { name: "Needs attention: 1" }).press("Enter");
  await at("Needs attention: 1 of 1, 1 left");
  await panel.getByText("text does not have this quote").waitFor();
  for (const key of ["e", "Backspace", "Enter"]) await page.keyboard.press(key);
  await at("all decided");
  await table.getByRole("button", { name: "Needs attention: none left" }).waitFor();
  assert.equal(await table.getByRole("table", { name: "Accuracy" }).count(), 0);

  await table.getByLabel("Column").selectOption("law");
  await table.getByRole("button", { name: "Random sample: 4" }).press("Enter");
  await page.keyboard.press("n");
  await at("2 of 4, 4 left");
  for (const next of ["3 of 4, 3 left", "4 of 4, 2 left", "1 of 4, 1 left", "all decided"]) {
    const isWrong = (await panel.locator(".value b").innerText()) === "Delaware";
    await page.keyboard.press(isWrong ? "e" : "c");
    if (isWrong) await page.keyboard.type("California\n");
    await at(next);
  }

  await table.getByRole("row", { name: "law 3 right of 4 between 24% and 99%" }).waitFor();
});

test("a cell that is not stated opens at the words last looked for in its column", async (t) => {
  const files = { "a.txt": "A note. It falls under Iowa rules.", "b.txt": "A memo. It falls under Utah rules." };
  const { page, panel } = await reviewed(t, { files, table: { files: "*.txt" }, exit: 0 });
  await cellOf(page, "a.txt", "law").click();
  await page.keyboard.type("/falls under");
  await panel.locator("mark").waitFor();

  await cellOf(page, "b.txt", "law").click();

  await panel.getByRole("document").filter({ hasText: "Utah" }).locator("mark").getByText("falls under").waitFor();
});

test("a held key confirms one cell", async (t) => {
  const { page, panel, table, service } = await reviewed(t);
  await table.getByRole("button", { name: "Random sample" }).click();

  await page.keyboard.down("c");
  await panel.getByText("2 of 7").waitFor();
  await page.keyboard.down("c");
  await page.keyboard.press("p");
  await panel.getByText("1 of 7, 6 left").waitFor();

  assert.equal((await service.get("v1/runs/last/tasks/terms/review")).pending, 1);
});

test("decisions reach a rerun with no new reading, and stand beside a cell that is read again", async (t) => {
  const { project, page, panel, table, service } = await reviewed(t, { files: { "birch.txt": CONTRACTS["birch.txt"] }, table: { files: "*.txt" }, exit: 0 });
  await cellOf(page, "birch.txt", "law").click();
  await page.keyboard.type("eIowa\n");
  await table.getByRole("button", { name: "Rerun with them" }).click();
  await page.getByRole("button", { name: "Start the rerun" }).click();
  await page.locator(".changes ins").getByText("Iowa").waitFor();
  await table.getByRole("button", { name: "law: Iowa, corrected", exact: true }).waitFor();
  assert.equal((await service.report("last")).usage_by_role.executor?.model_calls ?? 0, 0);

  project.write("birch.txt", `${CONTRACTS["birch.txt"]} Amended.`);
  for (const name of ["Rerun", "Start the rerun"]) await page.getByRole("button", { name, exact: true }).click();
  await table.getByRole("button", { name: "Needs attention: 1" }).click();
  await panel.getByText(/it was corrected as Iowa/).waitFor();
  assert.equal(await panel.locator(".value b").innerText(), "Ohio");
  await page.keyboard.press("a");
  await table.getByRole("button", { name: "law: Iowa, corrected" }).waitFor();
  await table.getByRole("button", { name: "Needs attention: none left" }).waitFor();
});

test("on a phone the file's name stays in view, and a cell's sheet has its verdicts and its quote", async (t) => {
  const { page, panel, table } = await reviewed(t, { options: PHONE, table: { columns: ["law", "fee", "notice", "city"].map((name) => ({ name })) } });
  await untilRunIs(page, "partial");

  await cellOf(page, "alder.pdf", "city").evaluate((cell) => cell.scrollIntoView({ block: "center", inline: "end" }));
  assert.ok(await table.locator(".grid").evaluate((grid) => grid.scrollLeft > 100));
  assert.ok(await isInView(table.getByRole("rowheader", { name: "alder.pdf" })));
  await cellOf(page, "alder.pdf", "city").click();

  for (const part of [panel.locator("mark"), panel.getByRole("button", { name: "Confirm" })]) assert.ok(await isInView(part));
  assert.ok(await page.evaluate(() => document.body.scrollWidth <= innerWidth));
});

test("the passage that a search found becomes a correction's quote, and the page's lines are whole", async (t) => {
  const { page, panel } = await reviewed(t);
  await cellOf(page, "alder.pdf", "law").focus();
  await page.keyboard.press("Enter");
  await panel.getByRole("img", { name: "Page 2 of alder.pdf" }).waitFor();
  assert.ok(await panel.locator(".paper").evaluate((paper) => paper.scrollWidth <= paper.clientWidth));

  await page.keyboard.press("/");
  await page.keyboard.type("governed");
  await panel.getByRole("img", { name: "Page 3 of alder.pdf" }).waitFor();
  for (const key of ["Escape", "e"]) await page.keyboard.press(key);
  await page.keyboard.type("California");
  await page.keyboard.press("Enter");

  await panel.getByRole("button", { name: /page 3 .*governed.*California/ }).waitFor();
});
