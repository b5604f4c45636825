"""Joins a text and a bar chart into one page: memo.py TEXT CSV OUT."""

import csv
import sys
from html import escape
from pathlib import Path

ROW, LABELS, BARS = 28, 160, 360


def chart(rows: list[tuple[str, float]], caption: str) -> str:
    low = min(0, *(value for _, value in rows))
    span = max(0, *(value for _, value in rows)) - low or 1
    marks = []
    for index, (label, value) in enumerate(rows):
        top, left = index * ROW, LABELS + BARS * (min(value, 0) - low) / span
        width = BARS * abs(value) / span
        marks.append(
            f'<text x="{LABELS - 8}" y="{top + 18}" text-anchor="end">{escape(label)}</text>'
            f'<rect x="{left:.1f}" y="{top + 4}" width="{width:.1f}" height="20" fill="#4878a8"/>'
            f'<text x="{left + width + 6:.1f}" y="{top + 18}">{value:,.2f}</text>'
        )
    box = f"0 0 {LABELS + BARS + 120} {len(rows) * ROW}"
    return f'<figure><svg viewBox="{box}">{"".join(marks)}</svg><figcaption>{escape(caption)}</figcaption></figure>'


def main(text: Path, table: Path, out: Path) -> None:
    title, _, body = text.read_text().strip().partition("\n")
    with table.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    bars = [(label, float(value)) for label, value in rows]
    paragraphs = "".join(f"<p>{escape(it)}</p>" for it in body.strip().split("\n\n"))
    out.write_text(
        f'<!doctype html><meta charset="utf-8"><title>{escape(title)}</title>'
        '<body style="font: 16px sans-serif; max-width: 42em; margin: 2em auto">'
        f"<h1>{escape(title)}</h1>{paragraphs}{chart(bars, f'{header[1]} by {header[0]}')}",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
