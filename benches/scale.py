"""Times the binary on large jobs, against a scripted model: scale.py [JOB...]. It needs GNU time."""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

WORDS = [
    f"{a}{b}{c}"
    for a in "bcdfgklmnprst"
    for b in "aeiou"
    for c in ("n", "rt", "ss", "lle")
]
PARTIAL = 3


def reply_to(request: str) -> str:
    """A table's cells, or else 2 kB that depend on the request."""
    if law := re.search(r"governed by the laws of (\w+)", request):
        return json.dumps({"law": {"quote": law[0], "value": law[1]}})
    return " ".join(random.Random(request).choices(WORDS, k=400))


class Model:
    """A chat endpoint on loopback that counts its calls."""

    def __init__(self) -> None:
        self.calls = 0
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(
            asyncio.start_server(self.serve, "127.0.0.1", 0)
        )
        self.base_url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        try:
            while length := re.search(
                rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")
            ):
                request = await reader.readexactly(int(length[1]))
                self.calls += 1
                message = {"role": "assistant", "content": reply_to(request.decode())}
                body = json.dumps(
                    {"choices": [{"message": message, "finish_reason": "stop"}]}
                )
                head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length"
                writer.write(f"{head}: {len(body)}\r\n\r\n{body}".encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


class Desk:
    """A new home and working folder."""

    def __init__(self, root: Path, binary: Path, size: float) -> None:
        self.root, self.binary, self.size = root, binary, size
        self.folder = root / "work"
        self.folder.mkdir(parents=True)
        self.model = Model()

    def scaled(self, count: int) -> int:
        return round(count * self.size)

    def list_numbers(self, numbers: list[int]) -> None:
        (self.folder / "n.csv").write_text("n\n" + "".join(f"{n}\n" for n in numbers))

    def plan(self, *tasks: dict[str, Any], goal: str = "Do all") -> list[str]:
        plan = self.root / "plan.json"
        plan.write_text(json.dumps({"goal": goal, "tasks": tasks}))
        return ["run", "--plan", str(plan), "--no-memory", "--concurrency", "64"]

    def plan_for_each(self, **work: Any) -> list[str]:
        query = {"tool": "query_table", "arguments": {"sql": "SELECT n FROM 'n.csv'"}}
        each = {"id": "each", "depends_on": ["list"], "for_each": "${list}", **work}
        return self.plan({"id": "list", "call": query}, each)

    def time(self, label: str | None, *arguments: str) -> None:
        figures, calls_before = self.root / "figures", self.model.calls
        environment = {
            "PATH": os.environ["PATH"],
            "TASKLOOM_HOME": str(self.root / "home"),
            "TASKLOOM_BASE_URL": self.model.base_url,
            "TASKLOOM_MODEL": "scripted",
        }
        command = [
            "time",
            "-f",
            "%e %U %S %M",
            "-o",
            str(figures),
            str(self.binary),
            *arguments,
        ]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if done.returncode != (PARTIAL if "--sample" in arguments else 0):
            raise SystemExit(
                f"{label} failed: {done.stderr[-600:].decode(errors='replace')}"
            )
        wall, user, system, peak_kb = map(float, figures.read_text().split()[-4:])
        if label:
            calls = self.model.calls - calls_before
            print(
                f"| {label} | {calls} | {wall:.2f} | {user + system:.2f} | {peak_kb / 1000:.0f} |",
                flush=True,
            )


def items(desk: Desk) -> None:
    numbers = list(range(desk.scaled(10_000)))
    desk.list_numbers(numbers)
    desk.time(
        f"{len(numbers)} items of 2 kB", *desk.plan_for_each(instruction="Do ${item.n}")
    )
    desk.time("unchanged", "rerun", "last")
    desk.list_numbers([*numbers[1:], -1])
    desk.time("one changed", "rerun", "last")


def many_items(desk: Desk) -> None:
    count = desk.scaled(100_000)
    desk.list_numbers(list(range(count)))
    run = desk.plan_for_each(instruction="Do ${item.n}")
    desk.time(f"a sample of {count} items", *run, "--sample", "3")
    desk.time("all of them", *run)


def writes(desk: Desk) -> None:
    count = desk.scaled(10_000)
    desk.list_numbers(list(range(count)))
    arguments = {"path": "out/${item.n}.txt", "content": "Item ${item.n}"}
    run = desk.plan_for_each(call={"tool": "write_file", "arguments": arguments})
    desk.time(f"{count} written files", *run, "--allow", "write")
    desk.time("unchanged", "rerun", "last", "--allow", "write")


def commands(desk: Desk) -> None:
    count = desk.scaled(600)
    desk.list_numbers(list(range(count)))
    (desk.folder / "input.txt").write_text("May\n")
    arguments = {"command": "mkdir -p out && cat input.txt > out/${item.n}.txt"}
    run = desk.plan_for_each(call={"tool": "run_command", "arguments": arguments})
    desk.time(f"{count} commands", *run, "--allow", "shell")
    (desk.folder / "input.txt").write_text("June\n")
    desk.time("all redone", "rerun", "last", "--allow", "shell")


def documents(desk: Desk) -> None:
    count, words = desk.scaled(10_000), random.Random(1)
    for n in range(count):
        lines = [" ".join(words.choices(WORDS, k=12)) + "." for _ in range(110)]
        lines.insert(n % 100, f"It is governed by the laws of Land{n % 50}.")
        (desk.folder / f"{n}.txt").write_text("\n".join(lines))
    table = {"files": "*.txt", "columns": [{"name": "law"}]}
    desk.time(
        f"a table of {count} documents of 7 kB",
        *desk.plan({"id": "laws", "table": table}),
    )
    for command, name in [("report", "run.html"), ("export", "run.json")]:
        desk.time(command, command, "last", "-o", str(desk.root / name))
        print(f"| its file: {(desk.root / name).stat().st_size / 1e6:.0f} MB | | | | |")
    desk.time("unchanged", "rerun", "last")


def reuse(desk: Desk) -> None:
    runs = 0
    for history in (10, desk.scaled(300)):
        while runs < history:
            tasks = [
                {"id": f"t{n}", "instruction": f"Do {runs} {n}"} for n in range(20)
            ]
            run = desk.plan(*tasks, goal=f"Job {runs}")
            desk.time(None, *run)
            runs += 1
        desk.time(f"--reuse after {history} runs of 20 tasks", *run, "--reuse")


JOBS: dict[str, Callable[[Desk], None]] = {
    job.__name__: job for job in (items, many_items, writes, commands, documents, reuse)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=", ".join(JOBS))
    parser.add_argument("--taskloom", type=Path, default="target/release/taskloom")
    parser.add_argument(
        "--size", type=float, default=1, help="a factor for each job's size"
    )
    parser.add_argument(
        "--keep", type=Path, help="a new folder in which to leave the jobs"
    )
    given = parser.parse_args()
    print("| job | model calls | wall s | CPU s | peak MB |\n|---|---|---|---|---|")
    for name in given.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            JOBS[name](
                Desk(
                    (given.keep or Path(scratch)) / name,
                    given.taskloom.resolve(),
                    given.size,
                )
            )


if __name__ == "__main__":
    main()
