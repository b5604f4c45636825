// Made-up contracts, and a model that reads them as a hasty person would.

/** A PDF with each line of each page in 12 points of Helvetica: the first 72 points from the top, the others 24 apart. */
export function pdfOf(pages) {
  const objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"];
  const kids = pages.map((lines) => {
    const text = `BT /F 12 Tf 24 TL 72 720 Td ${lines.map((line) => `(${line}) Tj T*`).join(" ")} ET`;
    const content = objects.push(`<</Length ${text.length}>>\nstream\n${text}\nendstream`);
    return `${objects.push(`<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents ${content} 0 R>>`)} 0 R`;
  });
  objects[1] = `<</Type/Pages/Kids[${kids.join(" ")}]/Count ${kids.length}>>`;
  let file = "%PDF-1.4\n";
  const offsets = objects.map((object, index) => [file.length, (file += `${index + 1} 0 obj\n${object}\nendobj\n`)][0]);
  const entries = offsets.map((offset) => `${`${offset}`.padStart(10, "0")} 00000 n \n`).join("");
  return `${file}xref\n0 ${objects.length + 1}\n0000000000 65535 f \n${entries}trailer\n<</Size ${objects.length + 1}/Root 1 0 R>>\nstartxref\n${file.length}\n%%EOF\n`;
}

export const SUPPLY = [
  ["Supply agreement", "Alder Inc. sells desks to Birch Ltd.", "The fee is 12,000 a year."],
  ["The parties", "Alder Inc. is a corporation organized under the", "laws of Delaware, with offices in Fresno."],
  ["General terms", "This agreement is governed by the laws of California."],
];

export const CONTRACTS = {
  "alder.pdf": pdfOf(SUPPLY),
  "birch.txt": "Lease <b>of</b> a shed.\nThe fee is 900 a month. Notice is 30 days.\nIt is governed by the laws of\nOhio. Disputes go to Akron.",
  "cedar.txt": "A loan. The fee is on request. It is governed by the laws of Texas.",
  "dogwood.txt": "A letter of thanks.",
};

export const COLUMNS = [{ name: "law", description: "The governing law" }, { name: "fee", type: "number" }];
export const tableOf = (table = {}) => [{ id: "terms", table: { files: ["*.pdf", "*.txt"], columns: COLUMNS, ...table } }];

const PATTERNS = { law: /laws of\s+(\w+)/, fee: /The fee is ([\d,]+|on request)/, notice: /Notice is (\d+ days)/, city: /(?:go to|offices in) (\w+)/ };

/** It takes the first words that fit, and makes up a fee that is on request. */
export function reader({ role, prompt, fields }) {
  if (role === "planner") return JSON.stringify({ tasks: [{ id: "terms", table: { columns: [{ name: "notice" }] } }] });
  if (role !== "executor") return "Done.";
  const cell = (name) => {
    const [quote, value] = PATTERNS[name].exec(prompt) ?? [];
    return value === "on request" ? { quote: "The fee is 500", value: 500 } : quote ? { quote, value } : null;
  };
  return JSON.stringify(Object.fromEntries(fields.map((name) => [name, cell(name)])));
}

/** The button of one cell in the table on the page. */
export const cellOf = (page, file, column) =>
  page.getByRole("region", { name: "Table terms" }).getByRole("row", { name: file }).getByRole("button", { name: new RegExp(`^${column}: `) });
