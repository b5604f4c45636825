#!/bin/sh
# Builds taskloom with all features, and packs it for systems like this one: as an archive, and as a
# Python wheel that holds the binary. Needs python3 with venv.
# Usage: package.sh [FOLDER]   (default: target/dist). TASKLOOM_BIN names a binary to pack instead.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$root/target/dist}
if [ -z "${TASKLOOM_BIN:-}" ]; then
    cargo build --release --locked --all-features --manifest-path "$root/Cargo.toml" --bin taskloom
    TASKLOOM_BIN=${CARGO_TARGET_DIR:-$root/target}/release/taskloom
fi
version=$("$TASKLOOM_BIN" --version | cut -d ' ' -f 2)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"

name=taskloom-$version-$(uname -m)-$(uname | tr '[:upper:]' '[:lower:]')
mkdir "$stage/$name"
strip -o "$stage/$name/taskloom" "$TASKLOOM_BIN"
cp -R "$root/LICENSE" "$root/README.md" "$root/CHANGELOG.md" \
    "$root/configs" "$root/docs" "$root/examples" "$stage/$name"
tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
echo "$out/$name.tar.gz"

python3 -m venv "$stage/venv"
"$stage/venv/bin/pip" install --quiet --disable-pip-version-check packaging wheel
# The newest tag that names a C library, since the binary needs the one that it was built with.
platform=$("$stage/venv/bin/python" -c 'from packaging.tags import platform_tags
print(next(tag for tag in platform_tags() if not tag.startswith("linux_")))')
wheel=$stage/wheel/taskloom-$version
mkdir -p "$wheel.data/scripts" "$wheel.dist-info/licenses"
cp "$stage/$name/taskloom" "$wheel.data/scripts"
cp "$root/LICENSE" "$wheel.dist-info/licenses"
cat >"$wheel.dist-info/METADATA" <<END
Metadata-Version: 2.4
Name: taskloom
Version: $version
Summary: Plan a goal as a graph of agent tasks, and run it like a build
License-Expression: MIT
License-File: LICENSE
END
cat >"$wheel.dist-info/WHEEL" <<END
Wheel-Version: 1.0
Generator: taskloom
Root-Is-Purelib: false
Tag: py3-none-$platform
END
"$stage/venv/bin/wheel" pack --dest-dir "$out" "$stage/wheel" >/dev/null
echo "$out/taskloom-$version-py3-none-$platform.whl"
