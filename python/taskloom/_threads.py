"""Where the user's functions run, and how a blocking caller waits for a coroutine.

A blocking client has an event loop in a thread of its own, so it works where one is running
already, as in Jupyter. Plain functions still run on the caller's thread, one at a time. So they
need not be thread-safe, `input` works in them, and Ctrl-C reaches them.
"""

import asyncio
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_Jobs = SimpleQueue[Callable[[], None] | None]
_callers_jobs: ContextVar[_Jobs | None] = ContextVar("taskloom_jobs", default=None)


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function of the user's, which may block or be async."""
    jobs = _callers_jobs.get()
    if inspect.iscoroutinefunction(function):
        result = function(*args, **kwargs)
    elif jobs is None:
        result = await asyncio.to_thread(function, *args, **kwargs)
    else:
        outcome: Future[Any] = Future()
        context = copy_context()
        context.run(_callers_jobs.set, None)

        def job() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(context.run(function, *args, **kwargs))
                except StopIteration as error:
                    # A future that is given this one never ends.
                    outcome.set_exception(RuntimeError(repr(error)))
                except Exception as error:  # noqa: BLE001 - the coroutine raises it
                    outcome.set_exception(error)

        jobs.put(job)
        result = await asyncio.wrap_future(outcome)
    return await result if inspect.isawaitable(result) else result


class LoopThread:
    """An event loop that serves blocking callers."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="taskloom", daemon=True
        )
        self._thread.start()

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """At Ctrl-C, cancels `work` and lets it clean up."""
        if self._loop.is_closed() or threading.current_thread() is self._thread:
            work.close()
            raise RuntimeError(
                "the client is closed, or is called from one of its async tools"
            )
        jobs: _Jobs = SimpleQueue()
        started: Future[asyncio.Task[T]] = Future()
        ended = threading.Event()

        def end(_: object) -> None:
            ended.set()
            jobs.put(None)

        def start() -> None:
            _callers_jobs.set(jobs)
            task = self._loop.create_task(work)
            task.add_done_callback(end)
            started.set_result(task)

        self._loop.call_soon_threadsafe(start)
        try:
            while job := jobs.get():
                job()
        except BaseException as stop:
            self._loop.call_soon_threadsafe(started.result().cancel)
            ended.wait()
            try:
                started.result().result()
            except (asyncio.CancelledError, Exception) as cancellation:  # noqa: BLE001
                for note in getattr(cancellation, "__notes__", []):
                    stop.add_note(note)
            raise
        return started.result().result()

    def close(self) -> None:
        self.wait_for(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
