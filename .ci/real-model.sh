#!/bin/sh
# Runs the quick start as a new user would, against real llama.cpp with a tiny model. It
# asserts on the mechanics, and not on that model's opinion. Needs python3.
set -eu

binary=${1:?usage: real-model.sh BINARY MODEL.gguf}
model=${2:?usage: real-model.sh BINARY MODEL.gguf}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset TASKLOOM_BASE_URL TASKLOOM_CONFIG TASKLOOM_MODEL OPENAI_BASE_URL

# Status 3 is an answer that names a gap, which is within such a model's rights.
TASKLOOM_BIN=$binary TASKLOOM_HOME=$scratch XDG_CONFIG_HOME=$scratch \
    TASKLOOM_LOCAL_MODEL=$model \
    "$(dirname "$0")/../scripts/quickstart.sh" --json >"$scratch/report.json" || [ $? -eq 3 ]

python3 - "$scratch/report.json" <<'PYTHON'
import json, sys

report = json.load(open(sys.argv[1], encoding="utf-8"))
tasks, roles = report["tasks"], report["usage_by_role"]
print(report["answer"])
assert "planner" in roles and tasks, "no plan was accepted"
assert any(t["status"] == "completed" and t["tool_calls"] for t in tasks), "no tool ran"
planned = [t for t in tasks if "." not in t["id"]]
ends_in_query = any(t["id"] == "answer" and t["output"] == report["answer"] for t in planned)
assert len(planned) == 1 or "aggregator" in roles or ends_in_query, "the outputs were not merged"
assert report["answer"].strip(), "no answer came"
PYTHON
