"""Ctrl-C, a kill, and Jupyter."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pytest
import taskloom
from conftest import calls
from jupyter_client.manager import start_new_kernel

# It prints its service's process id from within its second call.
SCRIPT = f"""
import threading, taskloom
loom = taskloom.Client(no_memory=True)

def first():
    with open("../calls", "a") as log:
        log.write("first")

@taskloom.tool(effect="read")
def second():
    print(loom._client._local._process.pid, flush=True)
    threading.Event().wait()

def work():
    loom.run(plan={calls("first", "second")}, tools=[first, second])
"""


def is_alive(pid: int) -> bool:
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, check=False
    )
    return state.returncode == 0 and not state.stdout.strip().startswith(b"Z")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_script_leaves_a_resumable_run_and_no_process(
    stop: signal.Signals,
) -> None:
    # A shell's background job would inherit an ignored SIGINT.
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{handler}\n{SCRIPT}\nwith loom: work()"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as script:
        assert script.stdout
        service = int(script.stdout.readline())
        os.killpg(script.pid, stop)
        _, told = script.communicate(timeout=120)
    deadline = time.monotonic() + 120
    while is_alive(service):
        assert stop == signal.SIGKILL and time.monotonic() < deadline
        time.sleep(0.02)

    def first() -> None:
        pytest.fail("it was done already")

    @taskloom.tool(effect="read")
    def second() -> str:
        return "at last"

    with taskloom.Client(no_memory=True) as loom:
        run = loom.get("last")
        assert run.status == "interrupted"
        assert stop == signal.SIGKILL or f"resume({run.id!r})" in told.decode()
        assert loom.resume(run, tools=[first, second]).tasks[1].output == "at last"
    assert Path("../calls").read_text() == "first"


def test_a_write_that_was_cut_short_is_not_repeated_unasked(
    loom: taskloom.Client,
) -> None:
    def pay() -> None:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loom.run(plan=calls("pay"), tools=[pay])

    run = loom.resume("last", tools=[pay], check=False)
    assert (run.status, run.approvals[0].outcome_unknown) == ("paused", True)


def test_cancelling_the_coroutine_interrupts_the_run() -> None:
    async def main() -> str:
        called = asyncio.Event()

        async def hang() -> None:
            called.set()
            await asyncio.Event().wait()

        async with taskloom.AsyncClient(no_memory=True) as loom:
            running = asyncio.create_task(loom.run(plan=calls("hang"), tools=[hang]))
            await called.wait()
            running.cancel()
            await asyncio.wait([running])
            return (await loom.get("last")).status

    assert asyncio.run(main()) == "interrupted"


def test_in_jupyter_the_client_outlives_an_interrupt() -> None:
    manager, kernel = start_new_kernel()
    printed = []

    def on_output(message: dict[str, Any]) -> None:
        if message["content"].get("name") == "stdout":
            printed.append(message["content"]["text"].strip())
            if printed[-1].isdigit():
                manager.interrupt_kernel()

    try:
        stopped = kernel.execute_interactive(
            f"{SCRIPT}\nwork()", output_hook=on_output, timeout=120, stop_on_error=False
        )
        assert stopped["content"]["ename"] == "KeyboardInterrupt"
        cell = "with loom: print(loom.get('last').status)"
        kernel.execute_interactive(cell, output_hook=on_output, timeout=120)
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "interrupted" in printed
