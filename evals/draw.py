"""Draws contracts and invoices at random, and writes a suite on them: draw.py NDAS INVOICES OUT.

NDAS holds split dev-0 of Kleister NDA, and INVOICES the FCC's forms with DeepForm's labels. Each
has its documents in `files`, and a line for each in `expected.jsonl`, with its name under `file`.
"""

import json
import random
import shutil
import sys
from pathlib import Path

SEED = 30
# The prompts were written after reading the replies on these files.
SEEN = (
    *("0fe8ea", "11d0a5", "137b97", "14b0b2", "159ce2", "2572bb", "294941"),
    *("2b5702", "435d6e", "564669", "5a67c4", "5c6a75", "5eb2af", "64ee80"),
    *("65b49d", "715f78", "7e7d64", "8f4e33", "96e343", "98139c", "b6e293"),
    *("ba91f0", "d73afd", "ead4ae", "f5767a", "0a32ce", "129176", "130d63"),
    *("22dd7e", "349436", "4b51f8", "4f34dc", "668067", "7b9c82", "b3636f"),
)
# These were read after the draw, so the next in it take their places.
REPLACED = ("0d3f3a", "12fe84")
SUITE = """version = 1

[[cases]]
name = "ndas"
goal = "For each of these NDAs give the parties, effective date and jurisdiction, as a spreadsheet named ndas.xlsx."
folder = "ndas"
[cases.tables."ndas.xlsx"]
expected = "ndas.jsonl"
key = "file"
fields = ["parties", "effective_date", "jurisdiction"]
ignore = ["state of", "commonwealth of"]
min_f1 = 0.85

[[cases]]
name = "invoices"
goal = "For each of these invoices give the contract_num, advertiser, gross_amount, flight_from (the first date of the ads) and flight_to (their last date), as a spreadsheet named invoices.xlsx."
folder = "invoices"
tables."invoices.xlsx" = { expected = "invoices.jsonl", key = "file", min_f1 = 0.8 }
"""


def draw(source: Path, count: int, folder: Path) -> None:
    lines = (source / "expected.jsonl").read_text().splitlines()
    labels = {json.loads(line)["file"]: line for line in lines}
    unseen = sorted(name for name in labels if not name.startswith(SEEN))
    drawn = random.Random(SEED).sample(unseen, count + len(REPLACED))
    names = [name for name in drawn if not name.startswith(REPLACED)][:count]
    folder.mkdir(parents=True)
    for name in names:
        shutil.copyfile(source / "files" / name, folder / name)
    folder.with_suffix(".jsonl").write_text("".join(f"{labels[it]}\n" for it in names))


if __name__ == "__main__":
    ndas, invoices, out = map(Path, sys.argv[1:])
    draw(ndas, 12, out / "ndas")
    draw(invoices, 10, out / "invoices")
    (out / "suite.toml").write_text(SUITE)
