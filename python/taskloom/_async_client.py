"""The client's operations."""

import asyncio
import json
import os
import pathlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Self, TypeVar, Unpack

from pydantic import TypeAdapter, ValidationError

from ._errors import RowsRejected, ServiceError
from ._follow import Steering, attend, report
from ._results import Cell, File, Rejection, Run, Table
from ._service import Http, LocalService, Options, Path, chunks, route

T = TypeVar("T")

_TABLE_TASK = "table"
_CHUNK_BYTES = 1 << 20
_UNPROCESSABLE = 422


class AsyncClient:
    """Starts a service of its own for a folder, or with `url` and `token` uses one that runs."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._local = None
        if url is None:
            if token is not None:
                raise TypeError("`token` needs the service's `url`")
            self._local = LocalService(options)
            url, token = self._local.url, self._local.token
        elif options or token is None:
            raise TypeError(
                "`url` needs a `token`, and takes no options: its operator sets those"
            )
        self._http = Http(url, token)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes its connections, and stops the service that it started."""
        try:
            await self._http.close()
        finally:
            if self._local:
                await asyncio.to_thread(self._local.stop)

    async def run(
        self,
        goal: str | None = None,
        *,
        plan: Mapping[str, Any] | str | None = None,
        inputs: Mapping[str, str] | None = None,
        answer_schema: type | Mapping[str, Any] | None = None,
        after: Run | str | None = None,
        sample: int | None = None,
        key: str | None = None,
        **steering: Unpack[Steering],
    ) -> Run:
        """Runs a goal, or a plan as an object or as its file's text, and waits for it.

        With a `key`, the work starts once however often it is asked for.
        """
        body = _given(
            goal=goal,
            plan=plan,
            inputs=inputs,
            answer_schema=answer_schema and _schema_of(answer_schema),
            after=after and _id(after),
            sample=sample,
            attended="on_question" in steering,
        )
        return await attend(self._http, route("runs"), body, steering, key)

    async def submit(
        self,
        goal: str | None = None,
        *,
        plan: Mapping[str, Any] | str | None = None,
        inputs: Mapping[str, str] | None = None,
        answer_schema: type | Mapping[str, Any] | None = None,
        key: str | None = None,
    ) -> str:
        """Leaves a run to the service, and gives its id at once. It can have no Python tools."""
        body = _given(
            goal=goal,
            plan=plan,
            inputs=inputs,
            answer_schema=answer_schema and _schema_of(answer_schema),
        )
        headers = {"Idempotency-Key": key} if key else {}
        return str(
            (await self._http.json("POST", route("runs"), json=body, headers=headers))[
                "run_id"
            ]
        )

    async def resume(self, run: Run | str, **steering: Unpack[Steering]) -> Run:
        """Goes on with a run, or waits for one that is under way. Pass its `tools` again."""
        return await attend(
            self._http, route("runs", _id(run), "resume"), None, steering
        )

    async def rerun(
        self,
        run: Run | str,
        *,
        change: str | None = None,
        force: Sequence[str] | None = None,
        inputs: Mapping[str, str] | None = None,
        **steering: Unpack[Steering],
    ) -> Run:
        """Redoes what has changed, or what `change` affects. Pass the run's `tools` again."""
        body = _given(change=change, force=force, inputs=inputs)
        return await attend(
            self._http, route("runs", _id(run), "rerun"), body, steering
        )

    async def get(self, run: Run | str) -> Run:
        """A run as it stands. A unique prefix of its id will do, or `last`."""
        return await report(self._http, _id(run))

    async def cancel(self, run: Run | str) -> None:
        await self._http.json("POST", route("runs", _id(run), "cancel"))

    async def delete(self, run: Run | str) -> list[str]:
        """Deletes a run, and names the others that still hold something of it."""
        return list(
            (await self._http.json("DELETE", route("runs", _id(run))))["holders"]
        )

    async def table(
        self,
        kind: type[T],
        files: str | Sequence[str] | None = None,
        *,
        row: str | None = None,
        save: str | None = None,
        instruction: str | None = None,
        sample: int | None = None,
        **steering: Unpack[Steering],
    ) -> Table[T]:
        """Takes the fields of `kind` from each document, or with `row` from each such row in it."""
        columns = await self._columns_of(kind)
        table = _given(files=files, row=row, save=save, columns=columns)
        task = _given(id=_TABLE_TASK, instruction=instruction, table=table)
        goal = (
            f"Take {', '.join(column['name'] for column in columns)} from each document"
        )
        body = _given(
            plan={"goal": goal, "tasks": [task]}, sample=sample, aggregate=False
        )
        run = await attend(self._http, route("runs"), body, steering)
        return await self.table_of(run, kind, check=steering.get("check", True))

    async def table_of(
        self,
        run: Run | str,
        kind: type[T],
        *,
        task: str = _TABLE_TASK,
        check: bool = True,
    ) -> Table[T]:
        """The table of any run, such as a rerun.

        With `check`, it raises unless the run completed and every row fits `kind`.
        """
        run = await self.get(run)
        if check:
            run.check()
        try:
            records = await self._http.json(
                "GET", route("runs", run.id, "tasks", task, "rows")
            )
            cells = await self._http.json(
                "GET", route("runs", run.id, "tasks", task, "cells")
            )
        except ServiceError as error:
            if error.status != _UNPROCESSABLE or run.status == "completed":
                raise
            # It stopped before it had a table.
            records, cells = [], []
        table = Table[T](
            run, [], [], [], [Cell.model_validate(cell) for cell in cells], records
        )
        _fill(table, kind, await self._columns_of(kind))
        if check and table.rejected:
            raise RowsRejected(table)
        return table

    async def correct(
        self, run: Run | str, cell: Cell, value: object, *, task: str = _TABLE_TASK
    ) -> Cell:
        """Gives a cell its right value. The next rerun uses it."""
        return await self._decide(
            run,
            task,
            cell,
            action="correct",
            value=TypeAdapter(Any).dump_python(value, mode="json"),
        )

    async def confirm(
        self, run: Run | str, cell: Cell, *, task: str = _TABLE_TASK
    ) -> Cell:
        """Says that the model's value for a cell is right."""
        return await self._decide(run, task, cell, action="confirm")

    async def files(self) -> list[File]:
        """The working folder's files."""
        return [
            File.model_validate(file)
            for file in await self._http.json("GET", route("files"))
        ]

    async def upload(self, source: Path, path: str | None = None) -> File:
        """Copies a file into the working folder, by default under its own name."""
        file = pathlib.Path(source)
        headers = {"Content-Length": str(file.stat().st_size)}
        sent = await self._http.json(
            "PUT",
            route("files", path or file.name),
            content=_read(file),
            headers=headers,
        )
        return File.model_validate(sent)

    async def download(self, path: str, target: Path) -> None:
        """Copies a file of the working folder to `target`, whole or not at all."""
        draft = pathlib.Path(f"{os.fspath(target)}.{os.urandom(4).hex()}.part")
        try:
            async with self._http.stream("GET", route("files", path)) as response:
                with await asyncio.to_thread(draft.open, "xb") as file:
                    async for chunk in chunks(response):
                        file.write(chunk)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    async def delete_file(self, path: str) -> None:
        await self._http.json("DELETE", route("files", path))

    async def _columns_of(self, kind: type) -> list[dict[str, Any]]:
        return list(
            await self._http.json("POST", route("columns"), json=_schema_of(kind))
        )

    async def _decide(
        self, run: Run | str, task: str, cell: Cell, **verdict: object
    ) -> Cell:
        body = {"item": cell.item, "row": cell.row, "column": cell.column, **verdict}
        path = route("runs", _id(run), "tasks", task, "decisions")
        return Cell.model_validate(await self._http.json("POST", path, json=body))


def _fill(table: Table[T], kind: type[T], columns: list[dict[str, Any]]) -> None:
    """Makes each of a table's records a row or a rejection."""
    adapter, schema = TypeAdapter(kind), _schema_of(kind)
    required = schema.get("required", [])
    for record in table.records:
        for column in columns:
            if column.get("list") and record.get(column["name"], []) is None:
                record[column["name"]] = []
        if "_error" not in record:
            try:
                values = {
                    name: record.get(name)
                    for name in schema["properties"]
                    if record.get(name) is not None or name in required
                }
                table.rows.append(adapter.validate_json(json.dumps(values)))
                record.update(adapter.dump_python(table.rows[-1], by_alias=True))
                table.items.append(record["_item"])
                continue
            except ValidationError as error:
                faults = (
                    f"{'.'.join(map(str, it['loc']))} is {it['input']!r}: {it['msg']}"
                    for it in error.errors()
                )
                record["_error"] = "; ".join(faults)
        table.rejected.append(Rejection(record["_item"], record["_error"]))


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _id(run: Run | str) -> str:
    return run.id if isinstance(run, Run) else run


def _schema_of(kind: type | Mapping[str, Any]) -> Mapping[str, Any]:
    return kind if isinstance(kind, Mapping) else TypeAdapter(kind).json_schema()


async def _read(path: pathlib.Path) -> AsyncIterator[bytes]:
    with await asyncio.to_thread(path.open, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
