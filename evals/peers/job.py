"""The job that every contender is given, and the form of its result."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

GOAL = "For each of these NDAs give the parties, effective date and jurisdiction, as a spreadsheet named ndas.xlsx."
# taskloom has only the goal. The peers also get these descriptions.
COLUMNS = {
    "parties": "the full name of each company or person that enters into it",
    "effective_date": "the date on which it takes effect, as YYYY-MM-DD",
    "jurisdiction": "the state or country whose law governs it",
}
QUESTION = (
    "Give these facts of the contract. Leave a fact empty if it is not stated.\n"
    + "\n".join(f"- {name}: {meaning}" for name, meaning in COLUMNS.items())
)
CONTEXT_WINDOW = 8192
REPLY_CAP = 400

# For each file's name, the values of each column.
Rows = dict[str, dict[str, list[str]]]


class Job(NamedTuple):
    folder: Path
    base_url: str
    result: Path

    @staticmethod
    def from_arguments() -> "Job":
        folder, base_url, result = sys.argv[1:]
        return Job(Path(folder), base_url, Path(result))

    def texts(self) -> dict[str, str]:
        return {
            path.name: subprocess.check_output(["pdftotext", path, "-"], text=True)
            for path in sorted(self.folder.glob("*.pdf"))
        }

    def save(self, rows: Rows) -> None:
        self.result.write_text(json.dumps(rows, indent=1))


def values_of(cell: object) -> list[str]:
    values = cell if isinstance(cell, list) else [cell]
    return [str(value) for value in values if value]
