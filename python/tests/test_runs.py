"""Runs with Python tools and callbacks."""

import asyncio
import threading
from datetime import date
from pathlib import Path

import pytest
import taskloom
from conftest import Model, calls
from pydantic import BaseModel


def test_a_function_is_a_tool_with_typed_arguments_on_the_callers_thread(
    loom: taskloom.Client, model: Model, capsys: pytest.CaptureFixture[str]
) -> None:
    seen = []

    def credit_limit(customer: str, on: date) -> str:
        """Look up a customer's credit limit."""
        seen.append((customer, on, threading.current_thread()))
        return "ample\u2028indeed"

    model.plans("credit_limit", customer="A\u2028B", on="2026-05-04")
    events: list[taskloom.Event] = []

    run = loom.run(
        "Who is over?", tools=[credit_limit], on_event=events.append, progress=True
    )

    assert run.answer == "ample\u2028indeed"
    assert seen == [("A\u2028B", date(2026, 5, 4), threading.main_thread())]
    assert [events[0].type, events[-1].type] == ["run_started", "run_finished"]
    assert "1/1" in capsys.readouterr().err


def test_a_tools_exception_or_oversized_result_goes_to_the_model(
    loom: taskloom.Client, model: Model
) -> None:
    def broken() -> None:
        raise KeyError("no such customer")

    def huge() -> str:
        return "x" * 5_000_000

    for function, told in [(broken, "KeyError: 'no such customer'"), (huge, "4 MiB")]:
        model.plans(function.__name__)
        loom.run("Try", tools=[function], check=False)
        assert told in model.requests[-1].results[0]


def test_a_rerun_checks_a_read_and_does_not_repeat_a_plain_function(
    loom: taskloom.Client,
) -> None:
    class Shop:
        stock = 1

        @taskloom.tool(effect="read")
        def count(self) -> dict[str, int]:
            return {"stock": self.stock}

    shop, mails = Shop(), []

    def send_mail() -> None:
        mails.append(taskloom.idempotency_key())

    first = loom.run(plan=calls("send_mail", "count"), tools=[shop.count, send_mail])
    shop.stock = 2
    second = loom.rerun(first, tools=[shop.count, send_mail])

    assert [run.tasks[1].output for run in (first, second)] == [
        '{"stock":1}',
        '{"stock":2}',
    ]
    assert len(mails) == 1


def test_a_write_waits_for_approval_and_a_paused_run_has_no_answer(
    loom: taskloom.Client, model: Model
) -> None:
    paid = []

    @taskloom.tool(effect="write")
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    model.plans("pay", amount=5)
    with pytest.raises(taskloom.NotCompleted, match="paused: pay waits for approval"):
        loom.run("Pay", tools=[pay])
    with pytest.raises(taskloom.NotCompleted):
        _ = loom.get("last").answer
    assert paid == []

    run = loom.resume(
        "last", tools=[pay], on_approval=lambda it: it.arguments == {"amount": 5}
    )
    assert (run.answer, paid) == ("paid", [5])

    loom.run("Pay again", tools=[pay], on_approval=lambda _: "Too much", check=False)
    assert "Too much" in model.requests[-1].results[0]
    assert paid == [5]


def test_many_approvals_are_all_asked(loom: taskloom.Client) -> None:
    writes = [
        {
            "id": f"t{n}",
            "call": {
                "tool": "write_file",
                "arguments": {"path": f"{n}.txt", "content": "a"},
            },
        }
        for n in range(12)
    ]
    loom.run(plan={"goal": "Write", "tasks": writes}, on_approval=lambda _: True)
    assert len(loom.files()) == 12


def test_a_question_goes_to_the_callback(loom: taskloom.Client, model: Model) -> None:
    model.plans("ask_user", question="Which year?", options=["last", "this"])
    assert "this" in loom.run("Sum up", on_question=lambda it: it.options[1]).answer


def test_an_answer_has_the_type_of_its_schema(
    loom: taskloom.Client, model: Model
) -> None:
    class Advice(BaseModel):
        reorder: bool

    model.script = lambda _: {"reorder": True}
    plan = {"goal": "Advise", "tasks": [{"id": "a", "instruction": "Advise."}]}
    assert loom.run(plan=plan, answer_schema=Advice).answer_as(Advice) == Advice(
        reorder=True
    )


def test_the_async_client_runs_side_by_side() -> None:
    async def main() -> list[str]:
        both = asyncio.Barrier(2)

        async def one(loom: taskloom.AsyncClient, name: str) -> str:
            @taskloom.tool(effect="read")
            async def meet() -> str:
                await both.wait()
                return name

            return (await loom.run(plan=calls("meet"), tools=[meet])).answer

        async with taskloom.AsyncClient(no_memory=True) as loom:
            return list(await asyncio.gather(one(loom, "first"), one(loom, "second")))

    assert asyncio.run(main()) == ["first", "second"]


def test_bad_options_are_named() -> None:
    with pytest.raises(taskloom.ServiceError, match="nowhere"):
        taskloom.Client(workdir=Path("nowhere"))
    with pytest.raises(TypeError, match="operator"):
        taskloom.Client("http://127.0.0.1:1", "token", allow=["shell"])
