#!/bin/sh
# Stands in for Cargo, so that maturin packs the binary TASKLOOM_BIN and compiles nothing.
set -eu

[ "$1" = rustc ] || exec cargo "$@"
cargo metadata --format-version 1 --no-deps | python3 -c '
import json, os, sys
[package] = [it for it in json.load(sys.stdin)["packages"] if it["name"] == "taskloom-cli"]
[target] = [it for it in package["targets"] if it["kind"] == ["bin"]]
profile = {"opt_level": "0", "debug_assertions": True, "overflow_checks": True, "test": False}
print(json.dumps({
    "reason": "compiler-artifact", "package_id": package["id"], "target": target, "profile": profile,
    "manifest_path": package["manifest_path"], "features": [], "fresh": True,
    "filenames": [os.environ["TASKLOOM_BIN"]], "executable": os.environ["TASKLOOM_BIN"],
}))'
