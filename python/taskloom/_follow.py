"""Staying with a run until it stops: its events, its tools' calls, its approvals and questions."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, TypedDict

import httpx

from ._errors import ServiceError
from ._progress import Progress
from ._results import Approval, Event, Question, Run
from ._service import Http, messages, route
from ._threads import invoke
from ._tools import Served

_SESSION = "Taskloom-Session"
_STOP_TIMEOUT_S = 10
# The service may hang up on a larger body before its refusal can be read.
_MAX_BODY_MIB = 4
_NOT_FOUND, _CONFLICT, _TOO_LARGE = 404, 409, 413


class Steering(TypedDict, total=False):
    """How a run is attended. Each function may be async."""

    tools: Sequence[Callable[..., Any]]
    """Functions that agents may call."""
    on_event: Callable[[Event], object]
    on_approval: Callable[[Approval], bool | str | Awaitable[bool | str]]
    """Gives True to approve. False denies, and so does a text, which the model is told."""
    on_question: Callable[[Question], str | Awaitable[str]]
    progress: bool
    """Whether to show a bar. Default: at a terminal and in a notebook."""
    check: bool
    """Whether to raise `NotCompleted` unless the run completes. Default: yes."""


async def report(http: Http, run: str) -> Run:
    return Run.model_validate(await http.json("GET", route("runs", run)))


async def attend(
    http: Http,
    path: str,
    body: Mapping[str, Any] | None,
    steering: Steering,
    key: str | None = None,
) -> Run:
    """Posts what sets a run going, and stays until it stops. Leaving early interrupts it."""
    if unknown := steering.keys() - Steering.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    run_id = None
    try:
        async with _session(http, steering.get("tools", ())) as session:
            headers = session | ({"Idempotency-Key": key} if key else {})
            run_id = (await http.json("POST", path, json=body, headers=headers))[
                "run_id"
            ]
            run = await _Follower(http, run_id, session, steering).until_stopped()
    except BaseException as error:
        if run_id is not None:
            error.add_note(f"resume({run_id!r}) goes on with the run.")
            await _wait_for_stop(http, run_id)
        raise
    if steering.get("check", True):
        run.check()
    return run


async def _wait_for_stop(http: Http, run: str) -> None:
    with suppress(ServiceError, TimeoutError):
        async with asyncio.timeout(_STOP_TIMEOUT_S):
            while (await report(http, run)).status == "running":
                await asyncio.sleep(0.05)


@asynccontextmanager
async def _session(
    http: Http, functions: Sequence[Callable[..., Any]]
) -> AsyncIterator[dict[str, str]]:
    """Serves `functions`, and gives the header that names the session."""
    tools = [Served(function) for function in functions]
    body = {"tools": [tool.description for tool in tools]}
    async with http.stream("POST", route("sessions"), json=body) as calls:
        serving = asyncio.create_task(
            _serve(http, calls, {tool.name: tool for tool in tools})
        )
        try:
            yield {_SESSION: calls.headers[_SESSION]}
        finally:
            serving.cancel()
            await asyncio.gather(serving, return_exceptions=True)


async def _serve(http: Http, calls: httpx.Response, tools: dict[str, Served]) -> None:
    async def settle(call: dict[str, Any]) -> None:
        path = route("sessions", calls.headers[_SESSION], "calls", call["id"])
        outcome = await tools[call["tool"]].outcome(
            call["arguments"], call["idempotency_key"]
        )
        try:
            if len(outcome) > _MAX_BODY_MIB << 20:
                message = f"the body is over the limit of {_MAX_BODY_MIB} MiB"
                raise ServiceError(message, _TOO_LARGE)
            await http.json("POST", path, content=outcome)
        except ServiceError as error:
            if error.status == _NOT_FOUND:
                return
            if error.status is None:
                raise
            await http.json(
                "POST", path, json={"error": f"it ran, but its result is lost: {error}"}
            )

    try:
        async with asyncio.TaskGroup() as under_way:
            async for _, call in messages(calls):
                under_way.create_task(settle(call))
    finally:
        # If serving fails, this interrupts the run, which would otherwise wait for a result.
        await calls.aclose()


class _Follower:
    def __init__(
        self, http: Http, run: str, session: dict[str, str], steering: Steering
    ) -> None:
        self._http = http
        self._run = run
        self._session = session
        self._steering = steering
        self._position = "0"

    async def until_stopped(self) -> Run:
        with closing(Progress(self._steering.get("progress"))) as progress:
            while True:
                await self._tell_events(progress)
                run = await report(self._http, self._run)
                goes_on = run.status == "running" or (
                    run.status == "paused" and await self._unblock(run)
                )
                if not goes_on:
                    # The last of them may have come after the stream's end.
                    await self._tell_events(progress)
                    return run

    async def _tell_events(self, progress: Progress) -> None:
        path, headers = (
            route("runs", self._run, "events"),
            {"Last-Event-ID": self._position},
        )
        async with self._http.stream("GET", path, headers=headers) as stream:
            async for position, told in messages(stream):
                self._position = position
                event = Event.model_validate(told)
                progress.note(event)
                if on_event := self._steering.get("on_event"):
                    await invoke(on_event, event)

    async def _unblock(self, run: Run) -> bool:
        """Answers what it can of a paused run, and says whether that may go on."""
        if not run.approvals and not run.questions:
            # An answer came just as it paused.
            await self._http.json(
                "POST", route("runs", run.id, "resume"), headers=self._session
            )
            return True
        has_answered = False
        if on_approval := self._steering.get("on_approval"):
            for approval in run.approvals:
                await self._answer(
                    "approvals",
                    approval.id,
                    _decision(await invoke(on_approval, approval)),
                )
                has_answered = True
        if on_question := self._steering.get("on_question"):
            for question in run.questions:
                await self._answer(
                    "questions",
                    question.id,
                    {"answer": await invoke(on_question, question)},
                )
                has_answered = True
        return has_answered

    async def _answer(self, kind: str, id: str, body: dict[str, str]) -> None:
        try:
            await self._http.json(
                "POST",
                route("runs", self._run, kind, id),
                json=body,
                headers=self._session,
            )
        except ServiceError as error:
            # If somebody else answered first, that stands.
            run = await report(self._http, self._run)
            if error.status != _CONFLICT or any(
                it.id == id for it in getattr(run, kind)
            ):
                raise


def _decision(verdict: object) -> dict[str, str]:
    if isinstance(verdict, bool):
        return {"decision": "approve" if verdict else "deny"}
    if isinstance(verdict, str):
        return {"decision": "deny", "reason": verdict}
    raise TypeError(
        f"on_approval must give True, False or a reason to deny, not {verdict!r}"
    )
