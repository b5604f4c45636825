"""What can go wrong."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import Run, Table


class TaskloomError(Exception):
    """The base of this package's errors."""


class ServiceError(TaskloomError):
    """The service refused a request. `status` is None if it could not be started or reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotCompleted(TaskloomError):
    """A run has no answer that can be trusted. `run` says how far it got."""

    def __init__(self, run: "Run") -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        run = self.run
        causes = [
            *(f"{it.tool} waits for approval" for it in run.approvals),
            *(f"it asks: {it.question}" for it in run.questions),
            *filter(None, [run.error]),
        ]
        return ": ".join([f"run {run.id} is {run.status}", *causes[:1]])


class RowsRejected(TaskloomError):
    """A run completed, but some of its table's rows do not fit their type."""

    def __init__(self, table: "Table[Any]") -> None:
        super().__init__(table)
        self.table = table

    def __str__(self) -> str:
        first, *others = self.table.rejected
        more = f"\nSo it is with {len(others)} more." if others else ""
        return f"a row of {first.item} does not fit: {first.reason}{more}"
