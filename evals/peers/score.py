"""One scorer for all contenders, which shares no code with any of them."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from dateutil.parser import parse
from job import COLUMNS, Rows, values_of

NO_VALUE = {"", "na", "none", "null", "notstated", "notspecified", "unknown"}
SHORT_FORMS = {
    "incorporated": "inc",
    "corporation": "corp",
    "limited": "ltd",
    "company": "co",
    "the": "",
    "and": "",
}


class Score(NamedTuple):
    right: int
    # Values that were presented as right, and are not.
    wrong: int
    missed: int

    @property
    def f1(self) -> float:
        return 2 * self.right / (2 * self.right + self.wrong + self.missed)


def comparable(column: str, value: str) -> str:
    value = value.casefold()
    if column == "effective_date":
        try:
            return str(parse(value, fuzzy=True).date())
        except (ValueError, OverflowError):
            pass
    value = re.sub(r"\b(state|commonwealth) of\b", "", value)
    return "".join(SHORT_FORMS.get(word, word) for word in re.findall(r"\w+", value))


def score(rows: Rows, labels: Path) -> Score:
    counts: Counter[str] = Counter()
    for label in map(json.loads, labels.read_text().splitlines()):
        for column in COLUMNS:
            given = rows.get(label["file"], {}).get(column, [])
            found = {comparable(column, it) for it in given} - NO_VALUE
            expected = {comparable(column, it) for it in values_of(label[column])}
            counts["right"] += len(found & expected)
            counts["wrong"] += len(found - expected)
            counts["missed"] += len(expected - found)
    return Score(**counts)
