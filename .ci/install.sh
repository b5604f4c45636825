#!/bin/sh
# Installs the linters and the real programs that the checks need, unless they are there. What is not
# a Debian package goes to DIR, and is linked from DIR/bin. Needs npm, python3 with venv, and micromamba.
set -eu

mkdir -p "${1:?usage: install.sh DIR}/bin"
dir=$(cd "$1" && pwd)
[ -f "$dir/installed" ] && [ -z "$(find "$0" -newer "$dir/installed")" ] && exit
missing=
for package in bubblewrap chromium firefox-esr fonts-noto-cjk nginx-light openssl pgbouncer postgresql procps shellcheck \
    libreoffice-writer-nogui libreoffice-calc-nogui pandoc poppler-utils python3-openpyxl tesseract-ocr; do
    dpkg -s $package >/dev/null 2>&1 || missing="$missing $package"
done
if [ -n "$missing" ]; then
    [ "$(id -u)" = 0 ] && sudo= || sudo=sudo
    $sudo apt-get update -qq
    # shellcheck disable=SC2086
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing >/dev/null
fi

micromamba create --quiet --yes --prefix "$dir/conda" --override-channels --channel conda-forge \
    llama.cpp temporalio-cli
micromamba create --quiet --yes --prefix "$dir/pgvector" --override-channels --channel conda-forge \
    postgresql pgvector
npm install --prefix "$dir/node" --ignore-scripts --no-audit --no-fund --loglevel=error \
    @modelcontextprotocol/server-filesystem@2026.8.31 \
    @modelcontextprotocol/server-everything@2026.8.31
python3 -m venv "$dir/python"
"$dir/python/bin/pip" install --quiet --disable-pip-version-check \
    duckdb-cli==2.0.1 mcp-server-git==2026.10.19 schemathesis==4.32.5 maturin==1.17.3 mypy==2.5.0 ruff==0.17.8 \
    gguf huggingface_hub ml_dtypes numpy safetensors
ln -sf "$dir"/conda/bin/llama-server "$dir"/conda/bin/temporal \
    "$dir"/node/node_modules/.bin/mcp-server-* \
    "$dir"/python/bin/duckdb "$dir"/python/bin/mcp-server-git "$dir"/python/bin/schemathesis \
    "$dir"/python/bin/maturin "$dir"/python/bin/mypy "$dir"/python/bin/ruff "$dir/bin/"

# Apache-2.0
"$dir/python/bin/python" "$(dirname "$0")/../scripts/to_gguf.py" \
    sentence-transformers/all-MiniLM-L6-v2 "$dir/embedder.gguf"
"$dir/python/bin/python" "$(dirname "$0")/../scripts/to_gguf.py" \
    HuggingFaceTB/SmolLM2-135M-Instruct "$dir/SmolLM2.gguf"
touch "$dir/installed"
