"""Plan a goal as a graph of agent tasks, and run it like a build.

A thin client of `taskloom serve`, which it starts for a folder or finds at a URL.
"""

from ._async_client import AsyncClient
from ._client import Client
from ._errors import NotCompleted, RowsRejected, ServiceError, TaskloomError
from ._follow import Steering
from ._results import (
    Approval,
    Cell,
    Doubt,
    Event,
    File,
    Question,
    Rejection,
    Run,
    Table,
    Task,
    Usage,
)
from ._service import Options
from ._tools import Tool, idempotency_key, tool

__all__ = [
    "Approval",
    "AsyncClient",
    "Cell",
    "Client",
    "Doubt",
    "Event",
    "File",
    "NotCompleted",
    "Options",
    "Question",
    "Rejection",
    "RowsRejected",
    "Run",
    "ServiceError",
    "Steering",
    "Table",
    "Task",
    "TaskloomError",
    "Tool",
    "Usage",
    "idempotency_key",
    "tool",
]
