#!/bin/sh
# Packs a binary as scripts/package.sh does, and tests the archive and the installed wheel.
# Needs maturin, mypy, and python3 with venv.
# Usage: .ci/python.sh PATH_TO_TASKLOOM
set -eu

binary=$(realpath "${1:?usage: python.sh PATH_TO_TASKLOOM}")
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A copy, since maturin may move what it takes for its own build.
strip -o "$scratch/taskloom" "$binary"
CARGO=$PWD/.ci/prebuilt-cargo.sh TASKLOOM_BIN=$scratch/taskloom scripts/package.sh "$scratch/dist"
tar -xzf "$scratch"/dist/*.tar.gz -C "$scratch"
(cd "$scratch"/taskloom-*/ && ./taskloom check examples/contracts/plan.toml)

python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile \
    "$scratch"/dist/*.whl --requirement python/tests/requirements.txt
mypy --strict --cache-dir target/mypy-package --python-executable "$scratch/venv/bin/python" \
    python/taskloom examples/python
"$scratch/venv/bin/pytest" --quiet
