#!/bin/sh
# Builds taskloom with all features, and packs it for systems like this one: as a Python wheel, and as
# an archive. Needs maturin.
# Usage: package.sh [FOLDER]   (default: target/dist)
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$root/target/dist}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"

(cd "$root" && maturin build --release --all-features --out "$stage")
python3 -m zipfile --extract "$stage"/*.whl "$stage/wheel"
cp "$stage"/*.whl "$out"

version=$(basename "$stage"/*.whl | cut -d - -f 2)
name=taskloom-$version-$(uname -m)-$(uname | tr '[:upper:]' '[:lower:]')
mkdir "$stage/$name"
install "$stage"/wheel/*.data/scripts/taskloom "$stage/$name"
cp -R "$root/LICENSE" "$root/README.md" "$root/CHANGELOG.md" \
    "$root/configs" "$root/docs" "$root/examples" "$stage/$name"
tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
ls "$out"/taskloom-"$version"-*
