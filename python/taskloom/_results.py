"""What the service tells. Fields that a later service adds are kept as attributes."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from ._errors import NotCompleted

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")

Status = Literal[
    "running", "completed", "partial", "failed", "paused", "interrupted", "cancelled"
]


class _Told(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, protected_namespaces=())


class Event(_Told):
    """One thing that happened in a run. Its other fields depend on its `type`."""

    type: str
    task: str | None = None
    time_ms: int

    def __getitem__(self, name: str) -> Any:
        return (self.model_extra or {})[name]


class Approval(_Told):
    """A call that waits for a yes or a no."""

    id: str
    task: str
    tool: str
    arguments: Any
    preview: str
    outcome_unknown: bool
    """Whether it was started before, and may have taken effect."""


class Question(_Told):
    """What an agent asks. Any text answers it, and `options` are suggestions."""

    id: str
    task: str
    question: str
    options: list[str]


class Doubt(_Told):
    """Why a result may be wrong or incomplete."""

    task: str | None
    item: Any
    kind: str
    message: str


class Usage(_Told):
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class Task(_Told):
    id: str
    status: str
    output: Any
    error: str | None
    reused: bool


class File(_Told):
    path: str
    bytes: int


class Cell(_Told):
    """A table's value, how far it is checked, and the document's words for it."""

    item: str
    row: int
    column: str
    value: Any
    status: str
    quote: str | None
    file: str | None
    page: int | None
    reason: str | None


class Run(_Told):
    """A run's report."""

    id: str = Field(alias="run_id")
    status: Status
    goal: str
    partial_answer: str | None = Field(alias="answer")
    """The answer so far, however the run went."""
    error: str | None
    tasks: list[Task]
    approvals: list[Approval]
    questions: list[Question]
    doubts: list[Doubt]
    warnings: list[str]
    usage: Usage

    @property
    def answer(self) -> str:
        """The answer. Raises `NotCompleted` unless the run completed."""
        self.check()
        return self.partial_answer or ""

    def answer_as(self, kind: type[T]) -> T:
        """The answer of a run that was given `kind` as its `answer_schema`."""
        return TypeAdapter(kind).validate_json(self.answer)

    def check(self) -> None:
        """Raises `NotCompleted` unless the run completed."""
        if self.status != "completed":
            raise NotCompleted(self)

    def __repr__(self) -> str:
        return f"Run(id={self.id!r}, status={self.status!r})"

    __str__ = __repr__


@dataclass(frozen=True)
class Rejection:
    """A row that is in doubt, could not be read, or does not fit its type."""

    item: str
    reason: str


@dataclass(frozen=True)
class Table(Generic[T]):
    """A table task's result."""

    run: Run
    rows: list[T]
    """The rows that are not rejected."""
    items: list[str]
    """The document of each of `rows`."""
    rejected: list[Rejection]
    cells: list[Cell] = field(repr=False)
    records: list[dict[str, Any]] = field(repr=False)
    """Every row as a dict, with `_item` and, if it is rejected, `_error`."""

    def to_pandas(self) -> "pandas.DataFrame":
        """The `records` as a DataFrame. It needs pandas."""
        import pandas

        return pandas.DataFrame(self.records)
