#!/bin/sh
# Fails if a fixture of what a release stored was changed or deleted. It may move, if its bytes stay
# the same. This compares with Git's history, which a commit cannot update as it could a checksum.
set -eu
cd "$(dirname "$0")/.."

latest_release=891eb05
git diff --exit-code --name-status --find-renames=100% --diff-filter=MDT $latest_release -- \
    '*/fixtures/format-*' 'tests/fixtures/*-v[0-9]*' 'tests/*/[0-9]*.sql' 'tests/*/[0-9]*.toml' || {
    echo "Those files record a release. Put them back, and add new files instead." >&2
    exit 1
}
