#!/bin/sh
# Compares our readers with independent ones, on files that LibreOffice and Chromium make afresh.
set -eu

taskloom=$(realpath "${1:?usage: readers.sh TASKLOOM}")
sources=crates/tools/tests/fixtures
made=$(mktemp -d)
trap 'rm -rf "$made"' EXIT

convert() { soffice --headless --convert-to "$1" --outdir "$made" "$2" >/dev/null; }
for format in docx doc odt rtf pdf; do
    convert $format $sources/memo.fodt
done
convert xlsx $sources/tables/orders.ods
for page in lease balance statement; do
    # Poppler finds the white words that we must leave out.
    sed 's|<span style="color: white">[^<]*</span>||' $sources/$page.html >"$made/$page.html"
    chromium --headless --no-sandbox --no-pdf-header-footer --print-to-pdf="$made/$page.pdf" \
        "$made/$page.html" 2>/dev/null
done
pandoc --metadata title=Lease --output "$made/lease.epub" $sources/lease.html
cp $sources/order.eml "$made"
scripts/compare_readers.py --taskloom "$taskloom" --most 0 --most-refused 0 "$made"
