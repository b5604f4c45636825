"""Reaching the service: starting one for a folder, and requests to it."""

import asyncio
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from importlib import metadata
from typing import Any, TypedDict
from urllib.parse import quote

import httpx

from ._errors import ServiceError

Path = str | os.PathLike[str]

_STOP_TIMEOUT_S = 15
_TIMEOUT_S = 300


class Options(TypedDict, total=False):
    """The flags of `taskloom serve`, for a service that the client starts itself."""

    workdir: Path
    config: Path
    base_url: str
    model: str
    tools: Sequence[str]
    allow: Sequence[str]
    instructions: Path
    concurrency: int
    max_tokens: int
    max_cost: float
    timeout: float | str
    namespace: str
    no_memory: bool


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, Sequence) and not isinstance(value, str):
            # No flag would offer every group.
            if name == "tools" and not value:
                raise ValueError("`tools` must name at least one group")
            yield from (f"{flag}={each}" for each in value)
        elif value is not False and value is not None:
            yield f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def _binary() -> str:
    """The wheel's own, even if its environment is not activated."""
    try:
        files = metadata.files("taskloom") or []
    except metadata.PackageNotFoundError:
        files = []
    own = (str(file.locate()) for file in files if file.name == "taskloom")
    found = next(own, None) or shutil.which("taskloom")
    if found is None:
        raise ServiceError("the `taskloom` program is not installed")
    return found


class LocalService:
    """`taskloom serve` as a child. It stops when its input closes, so also if we are killed."""

    def __init__(self, options: Options) -> None:
        self.token = secrets.token_hex(16)
        command = [_binary(), "serve", "--attached", "--json", "--listen=127.0.0.1:0"]
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                [*command, *_flags(options)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, "TASKLOOM_TOKEN": self.token},
                # Ctrl-C is for the run under way, and the client outlives that.
                start_new_session=True,
            )
            line = self._process.stdout.readline() if self._process.stdout else b""
            if not line:
                self.stop()
                log.seek(0)
                raise ServiceError(log.read().decode(errors="replace").strip())
        self.url: str = json.loads(line)["url"]

    def stop(self) -> None:
        with self._process:
            self._process.terminate()
            try:
                self._process.wait(_STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self._process.kill()


def route(*parts: object) -> str:
    """A route under `/v1`. No part can lead to another route."""
    escaped = (quote(str(part), safe="").replace(".", "%2E") for part in parts)
    return "/".join(["v1", *escaped])


class Http:
    """Requests with a token, whose failures are `ServiceError`s."""

    def __init__(self, url: str, token: str) -> None:
        self._client = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=_TIMEOUT_S,
            # Each run holds two connections, and needs a third to go on.
            limits=httpx.Limits(max_connections=None),
            # No proxy can reach this machine's loopback, or is to see its token.
            trust_env=httpx.URL(url).host not in {"127.0.0.1", "::1", "localhost"},
        )

    async def close(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def stream(
        self, method: str, path: str, **options: Any
    ) -> AsyncIterator[httpx.Response]:
        with _reaching():
            request = self._client.build_request(method, path, **options)
            response = await self._client.send(request, stream=True)
        try:
            if not response.is_success:
                raise _refusal(response.status_code, await _body(response))
            yield response
        finally:
            await asyncio.shield(response.aclose())

    async def json(self, method: str, path: str, **options: Any) -> Any:
        async with self.stream(method, path, **options) as response:
            return json.loads(await _body(response) or "null")


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        raise ServiceError(f"the service does not answer: {error!r}") from error


def _refusal(status: int, body: bytes) -> ServiceError:
    try:
        return ServiceError(json.loads(body)["error"], status)
    except (ValueError, KeyError, TypeError):
        return ServiceError(f"the service answered {status}", status)


async def chunks(response: httpx.Response) -> AsyncIterator[bytes]:
    with _reaching():
        async for chunk in response.aiter_bytes():
            yield chunk


async def _body(response: httpx.Response) -> bytes:
    return b"".join([chunk async for chunk in chunks(response)])


async def messages(response: httpx.Response) -> AsyncIterator[tuple[str, Any]]:
    """The id and the JSON of each server-sent event."""
    # httpx's own lines also end at U+2028 and the like, which JSON may hold.
    rest = b""
    async for chunk in chunks(response):
        *blocks, rest = (rest + chunk).split(b"\n\n")
        for block in blocks:
            fields = dict(line.partition(b": ")[::2] for line in block.split(b"\n"))
            if fields.get(b"event") == b"error":
                raise _refusal(500, fields[b"data"])
            if b"data" in fields:
                yield fields.get(b"id", b"").decode(), json.loads(fields[b"data"])
