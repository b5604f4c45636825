"""taskloom, from the plain goal. TASKLOOM_BIN names the binary. A doubtful cell counts as empty."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from job import COLUMNS, GOAL, Job, Rows, values_of

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("TASKLOOM_BIN", ROOT / "target/release/taskloom")
PARTIAL = 3


def read(job: Job) -> Rows:
    """The run stays in a folder beside the result, for `taskloom show`."""
    kept = job.result.with_suffix("")
    shutil.copytree(job.folder, kept / "work")
    environment = {
        **os.environ,
        "TASKLOOM_HOME": str(kept / "home"),
        "TASKLOOM_CONFIG": str(ROOT / "configs/llama-cpp-tiny.toml"),
    }
    flags = [
        "--workdir",
        str(kept / "work"),
        "--base-url",
        job.base_url,
        "--allow",
        "write",
    ]
    run = subprocess.run(
        [BINARY, "run", GOAL, *flags, "--no-memory"], env=environment, check=False
    )
    if run.returncode != PARTIAL:
        run.check_returncode()
    cells = subprocess.check_output(
        [BINARY, "cells", "last", "facts", "--json"], env=environment
    )
    rows: Rows = {}
    for cell in json.loads(cells):
        if cell["column"] in COLUMNS:
            rows.setdefault(cell["item"], {})[cell["column"]] = values_of(cell["value"])
    return rows


if __name__ == "__main__":
    job = Job.from_arguments()
    job.save(read(job))
