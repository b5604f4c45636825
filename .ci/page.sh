#!/bin/sh
# Lints and type-checks all JavaScript, and tests the page in two browsers.
# Needs npm, chromium, firefox-esr, nginx, LibreOffice and Tesseract.
# Usage: .ci/page.sh PATH_TO_TASKLOOM
set -eu

TASKLOOM_BIN=$(realpath "${1:?usage: page.sh PATH_TO_TASKLOOM}")
export TASKLOOM_BIN
cd "$(dirname "$0")/.."
modules=tests/browser/node_modules

npm ci --prefix tests/browser --ignore-scripts --no-audit --no-fund --loglevel=error
cmp crates/server/assets/vendor/dagre.min.js $modules/@dagrejs/dagre/dist/dagre.min.js
$modules/.bin/eslint --config tests/browser/eslint.config.js --max-warnings 0 \
    crates/server/assets tests/browser benches/peers/*.mjs
node tests/browser/api-types.js
$modules/.bin/tsc --project tests/browser
$modules/.bin/tsc --project benches/peers
run() { node --test --test-timeout=300000 --test-reporter=spec "$@"; }
run tests/browser/*.test.js
# Firefox is slower, so it gets the main paths only.
export TASKLOOM_BROWSER=firefox-esr
run tests/browser/live.test.js tests/browser/report.test.js tests/browser/results.test.js \
    tests/browser/review.test.js
