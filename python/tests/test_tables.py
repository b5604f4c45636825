"""Typed rows."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Literal, assert_type

import pytest
import taskloom
from conftest import Model, Request
from pydantic import BaseModel, ConfigDict, Field

ROOT = Path(__file__).parents[2]


class Contract(BaseModel):
    model_config = ConfigDict(extra="forbid")
    file: str = Field(alias="_item")
    parties: list[str]
    law: str | None = Field(
        description="The governing state", json_schema_extra={"look_for": "law"}
    )
    signed: date | None
    fee: Decimal | None
    kind: Literal["mutual", "one-way"] | None


@dataclass
class Law:
    law: str


def faithfully(request: Request) -> object:
    """Answers each column from the document's lines `column: value`."""

    def cell(column: str) -> object:
        lines = re.finditer(rf"^{column}: (.+)$", request.prompt, re.MULTILINE)
        found = [{"quote": line[0], "value": line[1]} for line in lines]
        return found if column == "parties" else next(iter(found), None)

    return {column: cell(column) for column in request.columns}


@pytest.fixture(autouse=True)
def contracts(model: Model) -> None:
    model.script = faithfully
    Path("a.txt").write_text(
        "parties: Acme\nparties: Birch\nlaw: Ohio\nsigned: 4 May 2026\nfee: 1,200.50\nkind: mutual\n"
    )
    Path("b.txt").write_text("A memo.\n")


def test_a_model_gives_typed_rows_their_evidence_and_a_data_frame(
    loom: taskloom.Client, model: Model
) -> None:
    table = loom.table(Contract)

    deal, memo = assert_type(table.rows, list[Contract])
    assert (deal.file, deal.parties, deal.law) == ("a.txt", ["Acme", "Birch"], "Ohio")
    assert (deal.signed, deal.fee, deal.kind) == (
        date(2026, 5, 4),
        Decimal("1200.5"),
        "mutual",
    )
    assert (memo.parties, memo.law) == ([], None)
    assert (table.cells[1].quote, table.cells[1].status) == ("law: Ohio", "checked")
    assert table.to_pandas().set_index("_item").loc["a.txt", "law"] == "Ohio"
    assert [it.role for it in model.requests] == ["executor"] * 2
    assert "The governing state" in model.requests[0].prompt


def test_a_row_that_does_not_fit_is_never_dropped_in_silence(
    loom: taskloom.Client,
) -> None:
    with pytest.raises(taskloom.RowsRejected, match="b.txt.*law is None") as raised:
        loom.table(Law)
    assert raised.value.table.rows == [Law("Ohio")]


def test_a_doubtful_cell_raises_until_it_is_corrected(
    loom: taskloom.Client, model: Model
) -> None:
    model.script = lambda _: {"law": {"quote": "law: Ohio", "value": "Ohio"}}
    with pytest.raises(taskloom.NotCompleted, match="partial") as raised:
        loom.table(Law)

    table = loom.table_of(raised.value.run, Law, check=False)
    assert (table.items, [it.item for it in table.rejected]) == (["a.txt"], ["b.txt"])
    loom.correct(table.run, table.cells[1], "Utah")
    again = loom.rerun(table.run)
    assert loom.table_of(again, Law).rows == [Law("Ohio"), Law("Utah")]
    assert again.usage.model_calls == 0


def test_a_change_in_words_adds_a_column(loom: taskloom.Client, model: Model) -> None:
    @dataclass
    class WithFee(Law):
        fee: float

    first = loom.table(Law, "a.txt")
    columns = [{"name": "law"}, {"name": "fee", "type": "number"}]
    patch = {
        "tasks": [{"id": "table", "table": {"files": "a.txt", "columns": columns}}]
    }
    model.script = lambda it: patch if it.role == "planner" else faithfully(it)

    changed = loom.rerun(first.run, change="Add the fee")

    assert loom.table_of(changed, WithFee).rows == [WithFee("Ohio", 1200.5)]
    assert model.requests[-1].columns == ["fee"]


def test_a_field_that_is_no_column_is_named(loom: taskloom.Client) -> None:
    class Nested(BaseModel):
        inner: Law

    with pytest.raises(taskloom.ServiceError, match="`inner`"):
        loom.table(Nested)


def test_the_manuals_example_runs(model: Model) -> None:
    example = ROOT / "examples/python/contracts.py"
    assert example.read_text() in (ROOT / "docs/python.md").read_text()
    Path("deals").mkdir()
    shutil.copy("a.txt", "deals")
    model.plans("credit_limit", customer="Cobalt")
    agent = model.script
    model.script = lambda it: faithfully(it) if "law" in it.columns else agent(it)

    printed = subprocess.check_output([sys.executable, example, "deals"], text=True)

    assert printed == "a.txt parties=['Acme', 'Birch'] law='Ohio'\n50000\n"


def test_a_default_fills_what_is_not_stated_and_a_frame_has_the_rows_types(
    loom: taskloom.Client,
) -> None:
    class Terms(BaseModel):
        signed: date | None
        law: str = "none given"

    table = loom.table(Terms)

    assert [row.law for row in table.rows] == ["Ohio", "none given"]
    assert table.to_pandas()["signed"][0] == date(2026, 5, 4)
