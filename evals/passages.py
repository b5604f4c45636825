"""Measures what a table task sends of long contracts: passages.py TASKLOOM FOLDER.

FOLDER has CUAD's contracts in `files`, its questions in `columns.json`, and its labels in
`expected.jsonl`. No model is needed: a stand-in answers when it is shown a labelled quote.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

LOOK_FOR = {
    "Agreement Date": "dated as of",
    "Governing Law": "governed by the laws of",
    "Expiration Date": "term shall continue until",
    "Renewal Term": "automatically renew",
    "Anti-Assignment": "assign without prior written consent",
    "Notice Period To Terminate Renewal": "notice of non-renewal days prior to the end of the term",
    "Insurance": "maintain insurance",
    "Audit Rights": "audit books and records",
    "Cap On Liability": "in no event liable for damages",
    "Termination For Convenience": "terminate at any time without cause",
}
# Extracted text differs from the labels' in small ways, so a quote is known by its first words.
FIRST_WORDS = 12

BINARY, FOLDER = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
QUESTIONS = {
    k.title(): v for k, v in json.loads((FOLDER / "columns.json").read_text()).items()
}
LABELS = {
    row["file"]: {k.title(): v["quotes"] for k, v in row.items() if k != "file"}
    for row in map(json.loads, (FOLDER / "expected.jsonl").read_text().splitlines())
}


@dataclass
class Request:
    file: str
    size: int
    text: str
    found: set[str]


REQUESTS: list[Request] = []


def labelled_words(text: str, quotes: list[str]) -> str | None:
    for quote in quotes:
        words = re.findall(r"\w+", quote)[:FIRST_WORDS]
        if words and (found := re.search(r"\W*".join(words), text, re.IGNORECASE)):
            return found[0]
    return None


def answer(body: dict[str, Any]) -> str:
    prompt = body["messages"][1]["content"]
    if isinstance(prompt, list):
        prompt = "".join(part.get("text", "") for part in prompt)
    shown = re.search(r'<data source="file (.*?)">\n(.*)\n</data>', prompt, re.DOTALL)
    if not shown:
        return "Done."
    asked = body["response_format"]["json_schema"]["schema"]["properties"]
    words = {name: labelled_words(shown[2], LABELS[shown[1]][name]) for name in asked}
    found = {name for name, quote in words.items() if quote}
    REQUESTS.append(
        Request(shown[1], len(json.dumps(body["messages"])), shown[2], found)
    )
    return json.dumps(
        {name: it and {"quote": it, "value": it} for name, it in words.items()}
    )


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        reply = answer(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        choice = {
            "message": {"role": "assistant", "content": reply},
            "finish_reason": "stop",
        }
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())


def taskloom(home: Path, *arguments: str | Path) -> None:
    subprocess.run(
        [BINARY, *arguments],
        cwd=FOLDER / "files",
        env={
            "PATH": os.environ["PATH"],
            "TASKLOOM_HOME": str(home),
            "TASKLOOM_CONFIG": str(home / "config.toml"),
        },
        capture_output=True,
        check=False,
    )


def read(
    home: Path, port: int, command: list[str], columns: list[dict[str, Any]]
) -> list[Request]:
    plan = home / "plan.json"
    plan.write_text(json.dumps({"tasks": [{"id": "t", "table": {"columns": columns}}]}))
    config = home / "config.toml"
    config.write_text(
        f'[model]\nbase_url = "http://127.0.0.1:{port}/v1"\nname = "labels"\nimages = false\n'
        "context_window = 128000\n[files]\nocr = false\n"
    )
    REQUESTS.clear()
    taskloom(home, *command, "--plan", plan, "--no-memory", "--json")
    return list(REQUESTS)


def column(name: str) -> dict[str, Any]:
    return {"name": name, "description": QUESTIONS[name], "look_for": LOOK_FOR[name]}


def gain_from_confirming(home: Path, port: int, stated: set[tuple[str, str]]) -> None:
    """With no `look_for`, on the contracts other than the five that are confirmed."""
    before = after = total = 0
    for name in LOOK_FOR:
        files = sorted(file for file, it in stated if it == name)
        confirmed, others = files[:5], set(files[5:])
        found = []
        for _ in range(2):
            requests = read(home, port, ["run"], [column(name) | {"look_for": ""}])
            first = {it.file: it for it in reversed(requests)}
            found.append(sum(name in first[file].found for file in others))
            for file in confirmed:
                taskloom(home, "confirm", "last", "t", file, name)
        before, after, total = before + found[0], after + found[1], total + len(others)
    print(
        f"With five confirmed quotes: {after / total:.2f} of {total}, from {before / total:.2f}"
    )


def main(home: Path, port: int) -> None:
    whole = read(
        home, port, ["run"], [column(name) | {"whole": True} for name in LOOK_FOR]
    )
    stated = {(it.file, name) for it in whole for name in it.found}
    text = sum(len(it.text) for it in whole)
    hits = sent = 0
    for name in LOOK_FOR:
        first = {
            it.file: it for it in reversed(read(home, port, ["run"], [column(name)]))
        }
        found = sum(name in it.found for it in first.values())
        print(f"{name}: {found} of {sum(it == name for _, it in stated)}")
        hits, sent = hits + found, sent + sum(len(it.text) for it in first.values())
    share = sent / text / len(LOOK_FOR)
    print(
        f"In the first passages: {hits / len(stated):.2f} of {len(stated)}, for {share:.1%}"
    )

    names = list(LOOK_FOR)
    five = read(home, port, ["run"], [column(name) for name in names[:5]])
    sixth = read(
        home, port, ["rerun", "last"], [column(name) for name in [*names[:5], names[6]]]
    )
    costs = [
        sum(it.size for it in run if (it.file, names[6]) in stated)
        for run in (five, sixth)
    ]
    print(
        f"A sixth column, where it is stated: {costs[1] / costs[0]:.0%} of the first run"
    )
    gain_from_confirming(home, port, stated)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), server.server_port)
