#!/bin/sh
# Builds taskloom and has it read five made-up contracts. It uses the endpoint that you have
# configured, or else a model on this machine (see local-model.sh).
# Arguments go to `taskloom run`. TASKLOOM_BIN names a binary to use in place of a build.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)

has_endpoint() {
    [ -n "${TASKLOOM_BASE_URL:-}${OPENAI_BASE_URL:-}" ] && return
    for argument; do
        case $argument in --base-url | --base-url=* | --config | --config=*) return 0 ;; esac
    done
    case $(uname) in
    Darwin) folder="$HOME/Library/Application Support" ;;
    *) folder=${XDG_CONFIG_HOME:-$HOME/.config} ;;
    esac
    [ -n "${TASKLOOM_CONFIG:-}" ] || grep -qs '^[^#]*base_url' "$folder/taskloom/config.toml"
}

if [ -z "${TASKLOOM_BIN:-}" ]; then
    command -v cargo >/dev/null || {
        echo "Install Rust from https://rustup.rs, and run this again." >&2
        exit 1
    }
    cargo build --locked --manifest-path "$root/Cargo.toml" --bin taskloom
    TASKLOOM_BIN=${CARGO_TARGET_DIR:-$root/target}/debug/taskloom
fi

# Made-up contracts do not belong in your long-term memory.
case " $* " in *" --no-memory "*) ;; *) set -- --no-memory "$@" ;; esac
set -- "$TASKLOOM_BIN" run "For each of these contracts give the parties and the date" \
    --workdir "$root/examples/contracts/data" --tools read --tools data "$@"
has_endpoint "$@" || set -- "$root/scripts/local-model.sh" "$@"
exec "$@"
