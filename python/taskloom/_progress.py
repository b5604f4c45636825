"""A progress bar of a run's tasks."""

from tqdm.auto import tqdm

from ._results import Event


class Progress:
    """Counts tasks as a run's events name them. It shows nothing unless `shown`."""

    def __init__(self, shown: bool | None) -> None:
        self._bar = tqdm(
            total=0, unit="task", disable=None if shown is None else not shown
        )
        self._finished: set[str | None] = set()

    def note(self, event: Event) -> None:
        if event.type in {"plan_accepted", "subplan_accepted", "replanned"}:
            self._expect(len(event["tasks"]))
        elif event.type == "task_expanded":
            self._expect(len(event["items"]))
        elif event.type == "task_finished" and event.task not in self._finished:
            self._finished.add(event.task)
            self._bar.update()

    def close(self) -> None:
        self._bar.close()

    def _expect(self, tasks: int) -> None:
        self._bar.total = (self._bar.total or 0) + tasks
