// Makes docs/page.png. Usage: TASKLOOM_BIN=... node tests/browser/screenshot.js docs/page.png

import { test } from "node:test";

import { COLUMNS, cellOf, pdfOf, reader } from "./contracts.js";
import { launchBrowser, newProject, open } from "./support.js";

const SELLERS = { Alder: "Delaware", Birch: "Ohio", Cedar: "Texas", Dogwood: "Oregon", Elm: "Maine", Fir: "Utah", Gum: "Iowa", Hazel: "Idaho" };

const contractOf = (seller, state, number) => pdfOf([[
  "SUPPLY AGREEMENT",
  "",
  `1. Parties. This agreement is between Juniper Offices Ltd. and ${seller} Inc.,`,
  number === 0 ? `a corporation organized under the laws of ${state}, with offices in Fresno.` : "which makes and delivers office furniture.",
  "2. Goods. The seller delivers the desks and chairs that the buyer orders.",
  `3. Price. The fee is ${number === 4 ? "on request" : `${9 + 2 * number},500 a year`}, payable within thirty days of each invoice.`,
  number % 3 === 2 ? "4. Term. This agreement ends after one year." : `4. Term. Either side may end this agreement. Notice is ${30 * (1 + (number % 3))} days.`,
  "5. Warranty. The seller repairs any defect that appears within five years.",
  `6. Law. This agreement is governed by the laws of ${number === 0 ? "California" : state}.`,
]]);

test("the screenshot", async (t) => {
  const files = Object.entries(SELLERS).map(([seller, state], number) => [`contracts/${seller.toLowerCase()}.pdf`, contractOf(seller, state, number)]);
  const project = await newProject(t, reader, Object.fromEntries(files));
  const tasks = [{ id: "terms", table: { columns: [...COLUMNS, { name: "notice" }] } }];
  project.write("../plan.json", JSON.stringify({ goal: "Review the supply agreements", tasks }));
  await project.taskloom(["run", "--no-memory", "--plan", "../plan.json"], 3);

  const browser = await launchBrowser();
  const options = { viewport: { width: 1440, height: 860 }, deviceScaleFactor: 1.5 };
  const page = await open(t, browser, (await project.serve()).linkTo("last"), options);
  t.after(() => browser.close());
  await page.getByLabel("Column", { exact: true }).selectOption("notice");
  await page.getByRole("button", { name: "Random sample" }).click();
  for (let left = 7; left > 3; left--) {
    await page.keyboard.press("c");
    await page.getByText(`${left} left`).waitFor();
  }
  await page.getByLabel("Column", { exact: true }).selectOption("");
  await cellOf(page, "alder.pdf", "law").click();
  await page.locator(".sheet mark").waitFor();
  await page.evaluate(() => scrollTo(0, 0));
  await page.screenshot({ path: process.argv[2] });
});
