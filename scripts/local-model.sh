#!/bin/sh
# Runs a command with an open model served by llama.cpp on loopback, then stops the server:
#   scripts/local-model.sh taskloom run "What is 17% of 2,340?"
# The command finds the server through TASKLOOM_BASE_URL and TASKLOOM_CONFIG.
#
# TASKLOOM_LOCAL_MODEL names another model: a GGUF file on disk, one on Hugging Face as
# OWNER/REPOSITORY/FILE.gguf, or a SmolLM there as OWNER/REPOSITORY.
set -eu

default=HuggingFaceTB/SmolLM3-3B # Apache-2.0; 6 GB to download, and 1.9 GB once converted
scripts=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/taskloom

say() { printf '%s\n' "$*" >&2; }
fail() { say "$@" && exit 1; }
has() { command -v "$1" >/dev/null; }

find_server() {
    PATH=$PATH:$cache/llama.cpp/bin
    has llama-server && return
    for installer in micromamba conda; do
        has "$installer" || continue
        say "Installing llama.cpp from conda-forge in $cache/llama.cpp"
        "$installer" create --yes --quiet --prefix "$cache/llama.cpp" \
            --override-channels --channel conda-forge llama.cpp >&2 && return
    done
    fail "Install llama.cpp, so that llama-server is on PATH (brew install llama.cpp), or install
micromamba or conda and run this again. To use a model elsewhere, set TASKLOOM_BASE_URL."
}

warn_if_slow() {
    case $(uname -sm):$(command -v llama-server) in
    "Linux x86_64:$cache/"* | "Linux x86_64:"*conda*)
        say "conda-forge's llama.cpp uses no AVX, and is about eight times slower than a native build.
For real work, put another llama-server on PATH, such as Homebrew's or Debian's."
        ;;
    esac
}

# Sets `model` to $1 and `weights` to its GGUF file, which is downloaded unless it is there.
fetch() {
    model=$1 weights=$1
    [ -f "$weights" ] && return
    weights=$cache/models/$(printf %s "${model%.gguf}" | tr / _).gguf
    [ -f "$weights" ] && return
    say "Downloading $model to $cache/models"
    case $model in
    */*/*.gguf)
        file=${model#*/*/}
        curl --fail --location --progress-bar --continue-at - --output "$weights.partial" \
            "${HF_ENDPOINT:-https://huggingface.co}/${model%"/$file"}/resolve/main/$file" &&
            mv "$weights.partial" "$weights"
        ;;
    */SmolLM*) "$scripts/convert-model.sh" "$model" "$weights" >&2 ;;
    *) return 1 ;;
    esac
}

choose_model() {
    fetch "${TASKLOOM_LOCAL_MODEL:-$default}" || fail "$model is not a file, and could not be downloaded.
Name another in TASKLOOM_LOCAL_MODEL (see docs/install.md), or set TASKLOOM_BASE_URL to use one elsewhere."
    case $model in
    *SmolLM2*) say "A model this small shows the mechanics, not the quality: expect a wrong answer." ;;
    *SmolLM3*) say "A model this small is often wrong, so check its answers." ;;
    esac
    case $model in
    *SmolLM*) config=$scripts/../configs/llama-cpp-tiny.toml slots=1 ;;
    *) config=$scripts/../configs/llama-cpp.toml slots=2 ;;
    esac
}

# Sets `url`. Given port 0, the server takes a free one, and logs it when the model has loaded.
start_server() {
    say "Starting llama.cpp with $model"
    log=$(mktemp)
    llama-server --model "$weights" --host 127.0.0.1 --port 0 --offline --jinja --reasoning off \
        --parallel "$slots" --ctx-size $((slots * 8192)) >"$log" 2>&1 </dev/null &
    server=$!
    trap 'kill "$server" 2>/dev/null && wait "$server" || :; rm -f "$log"' EXIT
    trap 'exit 130' HUP INT TERM
    until url=$(grep -o 'http://127.0.0.1:[1-9][0-9]*' "$log" | tail -n 1) && [ -n "$url" ] &&
        curl --fail --silent --noproxy '*' --output /dev/null "$url/health"; do
        kill -0 "$server" 2>/dev/null || fail "llama.cpp stopped: $(tail -n 20 "$log")"
        sleep 1
    done
}

[ $# -gt 0 ] || fail "usage: local-model.sh COMMAND [ARGUMENT]..."
has curl || fail "Install curl, and run this again."
mkdir -p "$cache/models"
find_server
warn_if_slow
choose_model
start_server
TASKLOOM_BASE_URL=$url/v1 TASKLOOM_CONFIG=$config "$@"
