#!/bin/sh
# Runs a command with PostgreSQL, PgBouncer, Temporal and an embedding server on loopback, and the
# real MCP servers and nginx on PATH. The ignored tests need these:
#   .ci/with-services.sh cargo test --workspace --all-features -- --ignored
set -eu

here=$(cd "$(dirname "$0")" && pwd)
tools=$(dirname "$here")/target/tools
"$here/install.sh" "$tools"
PATH=$tools/bin:$PATH:/usr/sbin

servers=$(mktemp -d)
chmod 755 "$servers"
llama-server --model "$tools/embedder.gguf" --embeddings --host 127.0.0.1 --port 0 --offline \
    >"$servers/embedder.log" 2>&1 </dev/null &
embedder=$!
stop() {
    kill "$embedder" || true
    "$here/temporal.sh" stop "$servers/temporal"
    "$here/pgbouncer.sh" stop "$servers/postgres"
    "$here/postgres.sh" stop "$servers/postgres"
    "$here/postgres.sh" stop "$servers/pgvector"
    rm -rf "$servers"
}
trap stop EXIT
trap 'exit 130' INT TERM

"$here/temporal.sh" start "$servers/temporal" >/dev/null
store=$("$here/postgres.sh" start "$servers/postgres")
pooler=$("$here/pgbouncer.sh" start "$servers/postgres")
# Debian 12 has no pgvector. This one is copied, since its owner may not reach the checkout.
mkdir "$servers/pgvector"
cp -a "$tools/pgvector" "$servers/pgvector/programs"
with_pgvector=$("$here/postgres.sh" start "$servers/pgvector")
until embeddings=$(grep -o -m 1 'http://127.0.0.1:[1-9][0-9]*' "$servers/embedder.log"); do
    kill -0 "$embedder" || { cat "$servers/embedder.log" >&2 && exit 1; }
    sleep 0.2
done

TASKLOOM_TEST_SERVERS=$servers TASKLOOM_TEST_POSTGRES_URL=$store \
    TASKLOOM_TEST_PGBOUNCER_URL=$pooler TASKLOOM_TEST_PGVECTOR_URL=$with_pgvector \
    TASKLOOM_TEST_EMBEDDINGS_URL=$embeddings/v1 "$@"
