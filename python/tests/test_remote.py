"""A customer of a service that somebody else runs."""

import base64
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import httpx
import pytest
import taskloom
from conftest import Model, calls, listen
from standardwebhooks.webhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes: ok").decode()


@pytest.fixture
def heard() -> SimpleQueue[Any]:
    return SimpleQueue()


@pytest.fixture
def customer(model: Model, heard: SimpleQueue[Any]) -> Iterator[taskloom.Client]:
    def hear(headers: dict[str, str], body: bytes) -> bytes:
        heard.put(Webhook(SECRET).verify(body, headers))
        return b"{}"

    receiver = listen(hear)
    command = [
        str(Path(sys.executable).with_name("taskloom")),
        "serve",
        "--json",
        "--no-memory",
    ]
    command += ["--listen=127.0.0.1:0", "--workspaces=../all", "--tools=read"]
    command += [f"--webhook=http://127.0.0.1:{receiver.server_port}"]
    variables = {**os.environ, "TASKLOOM_WEBHOOK_SECRET": SECRET}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as service:
        try:
            assert service.stdout
            shown = json.loads(service.stdout.readline())
            headers = {"Authorization": f"Bearer {shown['token']}"}
            made = httpx.post(
                f"{shown['url']}/v1/workspaces",
                json={"name": "acme"},
                headers=headers,
                trust_env=False,
            )
            with taskloom.Client(shown["url"], made.json()["token"]) as client:
                yield client
        finally:
            service.terminate()
            receiver.shutdown()


def test_files_go_up_and_come_down(customer: taskloom.Client) -> None:
    content = os.urandom(3_000_000)
    Path("scan.bin").write_bytes(content)

    customer.upload("scan.bin", "in/März #1?.bin")
    [file] = customer.files()
    customer.download(file.path, "copy.bin")
    customer.delete_file(file.path)

    assert (file.path, Path("copy.bin").read_bytes() == content) == (
        "in/März #1?.bin",
        True,
    )
    with pytest.raises(taskloom.ServiceError, match="no file"):
        customer.download(file.path, "copy.bin")
    assert sorted(os.listdir()) == ["copy.bin", "scan.bin"]


def test_a_tool_is_served_from_this_process(customer: taskloom.Client) -> None:
    def process_id() -> int:
        return os.getpid()

    run = customer.run(plan=calls("process_id"), tools=[process_id])

    assert run.answer == str(os.getpid())
    assert customer.delete(run) == []


def test_the_standards_own_library_verifies_the_webhook(
    customer: taskloom.Client, heard: SimpleQueue[Any]
) -> None:
    run = customer.submit(
        plan={"goal": "Think", "tasks": [{"id": "a", "instruction": "Think."}]}
    )

    assert heard.get(timeout=120)["data"] == {
        "workspace": "acme",
        "run_id": run,
        "status": "completed",
    }
    assert customer.get(run).answer == "Done."
