"""Gives each contender the same contracts and the same model, and scores what it hands back."""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

from meter import metered
from score import score

CONTENDERS = ["taskloom", "script", "docetl", "langextract"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="`ndas`, as draw.py wrote it")
    parser.add_argument("--port", type=int, default=8080, help="llama.cpp's port")
    parser.add_argument("--pid", type=int, required=True, help="its process")
    parser.add_argument(
        "-c", "--contenders", nargs="+", default=CONTENDERS, choices=CONTENDERS
    )
    return parser.parse_args()


def cpu_seconds(server: int) -> tuple[float, float]:
    """What the model server and the finished contenders have used."""
    user, system = (
        Path(f"/proc/{server}/stat").read_text().rpartition(")")[2].split()[11:13]
    )
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (int(user) + int(system)) / os.sysconf(
        "SC_CLK_TCK"
    ), children.ru_utime + children.ru_stime


def main() -> None:
    given = arguments()
    print("contender F1 right wrong missed calls tokens model_cpu_s own_cpu_s")
    for name in given.contenders:
        result = given.folder.with_suffix(f".{name}.json")
        driver = Path(__file__).with_name(f"{name}_peer.py")
        before = cpu_seconds(given.pid)
        with metered(given.port) as meter:
            command = [
                sys.executable,
                str(driver),
                given.folder,
                meter.base_url,
                result,
            ]
            subprocess.run(command, check=True, stdout=sys.stderr)
        cpu = [f"{now - then:.1f}" for now, then in zip(cpu_seconds(given.pid), before)]
        scored = score(
            json.loads(result.read_text()), given.folder.with_suffix(".jsonl")
        )
        print(
            name,
            f"{scored.f1:.2f}",
            *scored,
            meter.calls,
            meter.tokens,
            *cpu,
            flush=True,
        )


if __name__ == "__main__":
    main()
