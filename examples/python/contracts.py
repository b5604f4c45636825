"""Reads a folder's contracts as typed rows, and asks about them: contracts.py FOLDER."""

import sys

import taskloom
from pydantic import BaseModel, Field


class Contract(BaseModel):
    parties: list[str]
    law: str | None = Field(description="The state whose law governs it")


@taskloom.tool(effect="read")
def credit_limit(customer: str) -> int:
    """Look up a customer's credit limit, in US dollars."""
    return 50_000 if customer.startswith("Cobalt") else 10_000


with taskloom.Client(workdir=sys.argv[1]) as loom:
    table = loom.table(Contract)
    for file, contract in zip(table.items, table.rows, strict=True):
        print(file, contract)

    run = loom.run("Which customers are over their limit?", tools=[credit_limit])
    print(run.answer)
