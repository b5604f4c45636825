"""A throw-away user with a scripted model. The package under test is the installed wheel."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
import taskloom


@dataclass
class Request:
    role: str
    prompt: str
    results: list[str]
    columns: list[str]


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any]


def listen(answer: Callable[[dict[str, str], bytes], bytes]) -> ThreadingHTTPServer:
    """Answers each POST on a free loopback port."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = answer(
                dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))
            )
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    return server


class Model:
    """Gives what `script` makes of each request: a text, a call, or a value as JSON."""

    def __init__(self) -> None:
        self.script: Callable[[Request], object] = lambda _: "Done."
        self.requests: list[Request] = []

    def plans(self, tool: str, **arguments: object) -> None:
        """Plans one task, which calls `tool` and answers with the result."""
        group = "ask" if tool == "ask_user" else tool
        plan = {"tasks": [{"id": "a", "instruction": "Find out.", "tools": [group]}]}
        self.script = lambda it: (
            plan
            if it.role == "planner"
            else (it.results or [Call(tool, arguments)])[-1]
        )

    def answer(self, _: dict[str, str], data: bytes) -> bytes:
        body = json.loads(data)
        said = [(it["role"], it.get("content")) for it in body["messages"]]
        schema = (
            body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        )
        request = Request(
            body["model"],
            next(text for role, text in said if role == "user"),
            [text for role, text in said if role == "tool"],
            list(schema.get("properties", {})),
        )
        self.requests.append(request)
        reply = self.script(request)
        message: dict[str, Any]
        if isinstance(reply, Call):
            function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            message = {
                "tool_calls": [{"id": "call", "type": "function", "function": function}]
            }
        else:
            message = {
                "content": reply if isinstance(reply, str) else json.dumps(reply)
            }
        return json.dumps(
            {"choices": [{"message": message, "finish_reason": "stop"}]}
        ).encode()


@pytest.fixture(autouse=True)
def model(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Model]:
    """Also moves to an empty working folder, with a config that names each model after its role."""
    assert "site-packages" in taskloom.__file__
    model = Model()
    server = listen(model.answer)
    roles = "".join(
        f'[roles.{it}]\nname = "{it}"\n'
        for it in ["planner", "executor", "aggregator", "summarizer"]
    )
    config = tmp_path / "config.toml"
    config.write_text(
        f'{roles}[model]\nbase_url = "http://127.0.0.1:{server.server_port}/v1"\n'
    )
    for name in [it for it in os.environ if it.startswith(("TASKLOOM_", "OPENAI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TASKLOOM_CONFIG", str(config))
    monkeypatch.setenv("TASKLOOM_HOME", str(tmp_path / "home"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    yield model
    server.shutdown()
    server.server_close()


@pytest.fixture
def loom(model: Model) -> Iterator[taskloom.Client]:
    with taskloom.Client(no_memory=True) as client:
        yield client


def calls(*tools: str) -> dict[str, Any]:
    """A plan that calls these tools in turn, with no arguments."""
    tasks = [
        {
            "id": tool,
            "call": {"tool": tool, "arguments": {}},
            "depends_on": tools[:index],
        }
        for index, tool in enumerate(tools)
    ]
    return {"goal": "Call them", "tasks": tasks}
