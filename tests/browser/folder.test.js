// A customer who has no terminal: files go in by dropping, and results come out as downloads.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";

import { downloaded, launchBrowser, newProject, open, untilRunIs } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

/** Drops what is at these paths on the page, as a file manager would. */
async function drop(page, ...files) {
  await page.getByRole("region", { name: "The folder" }).waitFor();
  const devTools = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await devTools.send("Input.dispatchDragEvent", { type, x: 700, y: 40, data: { items: [], files, dragOperationsMask: 1 } });
  }
}

test("a customer drops a folder and a ZIP, runs a goal and downloads the table", async (t) => {
  const tasks = [{ id: "terms", table: { save: "terms.csv", columns: [{ name: "law" }] } }];
  const model = ({ role, prompt, fields }) => {
    const law = /laws of (\w+)/.exec(prompt);
    return role === "planner" ? JSON.stringify({ tasks }) : fields.includes("law") ? JSON.stringify({ law: { quote: law[0], value: law[1] } }) : "Done.";
  };
  const project = await newProject(t, model, { "deals/2026/a #1.txt": "Under the laws of Ohio.", "b.txt": "Under the laws of Utah." });
  execFileSync("python3", ["-m", "zipfile", "-c", "more.zip", "b.txt"], { cwd: project.cwd });
  const service = await project.serve(["--workspaces", "../all", "--allow", "write"]);
  const { token } = await service.get("v1/workspaces", { method: "POST", body: '{"name": "acme"}' });
  const page = await open(t, browser, `${service.url}/#token=${token}`);

  await drop(page, join(project.cwd, "deals"), join(project.cwd, "more.zip"));
  await page.getByText("Sent 2 files.").waitFor();
  await page.getByLabel("Goal").fill("List each contract's law");
  await page.getByRole("button", { name: "Run goal" }).click();
  await untilRunIs(page, "completed");
  await page.getByRole("link", { name: "New run" }).click();

  const saved = page.getByRole("listitem").filter({ hasText: "terms.csv" });
  assert.match(await downloaded(saved.getByRole("button", { name: "Download" })), /deals\/2026\/a #1\.txt,Ohio[^]*more\.zip\/b\.txt,Utah/);
});

test("a file is replaced or deleted only after a yes, and one that is refused is named", async (t) => {
  const project = await newProject(t, () => "", { "a.txt": "old" });
  const page = await open(t, browser, (await project.serve()).linkTo(""));
  const file = (name) => ({ name, mimeType: "text/plain", buffer: Buffer.from("new") });

  await page.getByLabel("Drop files").setInputFiles(["a.txt", ".env", "<b>.txt"].map(file));
  await page.getByRole("alert").getByText(".env").waitFor();
  assert.deepEqual([project.read("a.txt"), project.read("<b>.txt")], ["old", "new"]);
  await page.getByRole("button", { name: "Replace", exact: true }).click();
  await page.getByRole("listitem").filter({ hasText: "<b>.txt" }).getByRole("button", { name: "Delete" }).click();
  await page.getByRole("button", { name: "Delete it" }).click();

  await page.getByRole("listitem").filter({ hasText: "<b>.txt" }).waitFor({ state: "detached" });
  assert.equal(project.read("a.txt"), "new");
  assert.throws(() => project.read("<b>.txt"));
});
