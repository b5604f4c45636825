"""The same operations, for code that is not async."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from ._async_client import AsyncClient
from ._service import Options
from ._threads import LoopThread

P = ParamSpec("P")
R = TypeVar("R")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate["Client", P], R]:
    @wraps(method)
    def blocking(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._loop.wait_for(method(self._client, *args, **kwargs))

    return blocking


class Client:
    """Starts a service of its own for a folder, or with `url` and `token` uses one that runs."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._client = AsyncClient(url, token, **options)
        self._loop = LoopThread()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes its connections, and stops the service that it started."""
        if not self._is_closed:
            self._is_closed = True
            self._loop.wait_for(self._client.close())
            self._loop.close()

    run = _blocking(AsyncClient.run)
    submit = _blocking(AsyncClient.submit)
    resume = _blocking(AsyncClient.resume)
    rerun = _blocking(AsyncClient.rerun)
    get = _blocking(AsyncClient.get)
    cancel = _blocking(AsyncClient.cancel)
    delete = _blocking(AsyncClient.delete)
    table = _blocking(AsyncClient.table)
    table_of = _blocking(AsyncClient.table_of)
    correct = _blocking(AsyncClient.correct)
    confirm = _blocking(AsyncClient.confirm)
    files = _blocking(AsyncClient.files)
    upload = _blocking(AsyncClient.upload)
    download = _blocking(AsyncClient.download)
    delete_file = _blocking(AsyncClient.delete_file)
