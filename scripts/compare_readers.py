#!/usr/bin/env python3
"""Compares the text that taskloom gives a model with what independent readers find.

PDFs are compared with Poppler, Office files with what LibreOffice prints, DOCX table cells and
EPUBs with pandoc, and mail with Python's `email`. A page that taskloom shows as a picture, and a
file that it refuses, are not silent, so they are counted apart. Exits with 1 if the share of files
that differ silently is above --most.
"""

import argparse
import csv
import email
import email.policy
import hashlib
import io
import json
import re
import subprocess
import sys
import tempfile
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable
from html.parser import HTMLParser
from pathlib import Path

PRINTED = {".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".odp"}
WORKBOOKS = {".xls", ".xlsx", ".ods"}
KINDS = PRINTED | WORKBOOKS | {".pdf", ".epub", ".eml"}
# Readers break a few words in different places. No number may be missing.
MOST_WORDS_MISSING = 0.01
EVERY_SHEET_AS_SHOWN = (
    "csv:Text - txt - csv (StarCalc):9,34,76,1,,0,false,true,true,false,false,-1"
)
DELETED = re.compile(rb"<w:delText\b[^>]*>[^<]*</w:delText>")
PICTURED = re.compile(r"^\[This page( has | is |'s text)", re.MULTILINE)


def run(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, check=True).stdout.decode(
        errors="replace"
    )


class Html(HTMLParser):
    """A page's text, and its table rows with each cell in its column."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.text = ""
        self.rows: list[dict[int, str]] = []
        self.taken: set[tuple[int, int]] = set()
        self.column: int | None = None
        self.feed(re.sub(r"(?is)<(style|script|title)\b.*?</\1>", "", markup))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in {"p", "div", "br", "td", "th", "li", "sup"}:
            self.handle_data(" ")
        if tag == "tr":
            self.rows.append({})
        elif tag in {"td", "th"} and self.rows:
            row, column = len(self.rows), 0
            while (row, column) in self.taken:
                column += 1
            down, across = (
                int(dict(attrs).get(span) or 1) for span in ("rowspan", "colspan")
            )
            self.taken |= {
                (row + y, column + x) for y in range(down) for x in range(across)
            }
            self.column = column

    def handle_endtag(self, tag: str) -> None:
        if tag in {"td", "th"}:
            self.column = None

    def handle_data(self, data: str) -> None:
        self.text += data
        if self.column is not None:
            self.rows[-1][self.column] = self.rows[-1].get(self.column, "") + data


def libreoffice(file: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        target = EVERY_SHEET_AS_SHOWN if file.suffix.lower() in WORKBOOKS else "pdf"
        run("soffice", "--headless", "--convert-to", target, "--outdir", folder, file)
        made = sorted(Path(folder).iterdir())
        return (
            poppler(made[0])
            if target == "pdf"
            else "".join(it.read_text() for it in made)
        )


def libreoffice_with_changes_accepted(file: Path) -> str:
    """It would print the words that a DOCX file's tracked changes delete."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, file.name)
        with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy, "w") as new:
            for name in old.namelist():
                new.writestr(name, DELETED.sub(b"", old.read(name)))
        return libreoffice(copy)


def has_deletions(file: Path) -> bool:
    with zipfile.ZipFile(file) as archive:
        return any(DELETED.search(archive.read(it)) for it in archive.namelist())


def poppler(file: Path) -> str:
    return run("pdftotext", "-layout", file, "-")


def pandoc(file: Path) -> str:
    return run("pandoc", "--to", "html", file)


def python_email(file: Path) -> str:
    raw = file.read_bytes()
    if b"\0" in raw[:4]:
        raw = raw.decode("utf-16-be" if raw[0] in b"\0\xfe" else "utf-16-le").encode()
        raw = raw.removeprefix("\ufeff".encode())
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    body = mail.get_body(("html", "plain"))
    text = "" if body is None else str(body.get_content())
    if body is not None and body.get_content_subtype() == "html":
        text = Html(text).text
    names = [
        it.get_filename("") for it in mail.iter_attachments() if not it["content-id"]
    ]
    return "\n".join(
        [*(str(mail[it] or "") for it in ("from", "to", "cc", "subject")), text, *names]
    )


def taskloom(binary: str, home: str, file: Path) -> str:
    text, offset = "", 1
    while True:
        call = (
            "tools",
            "call",
            "read_file",
            json.dumps({"path": file.name, "offset": offset}),
        )
        part = run(
            "env", f"TASKLOOM_HOME={home}", binary, *call, "--workdir", file.parent
        )
        more = re.search(r"^\[Lines .* offset=(\d+)\.\]\s*\Z", part, re.MULTILINE)
        text += re.sub(
            r"(?m)^(--- page \d+, continued ---|\[Lines \d.*\])\n?", "", part
        )
        if not more:
            return text
        offset = int(more[1])


def tokens(text: str) -> Counter[str]:
    """Words and numbers. A CJK character counts as a word, since spaces there mean nothing."""
    text = unicodedata.normalize("NFKC", text.replace("\xad", "")).casefold()
    return Counter(
        re.findall(r"\d+(?:[.,]\d+)*|[\u2e80-\ud7ff]|[^\W\d_\u2e80-\ud7ff]+", text)
    )


def our_tokens(text: str) -> Counter[str]:
    """Other readers join struck and raised text to its neighbours, where we mark it."""
    return tokens(text) | tokens(re.sub(r"\[\^(\d+)\]|~~|\^", r"\1", text))


def missing_text(ours: str, theirs: str) -> list[str]:
    wanted = tokens(theirs)
    missing = wanted - our_tokens(ours)
    numbers = [token for token in missing.elements() if token[0].isdigit()]
    # A word counts as there however it is spaced, and however often a header repeats it.
    letters = "".join(unicodedata.normalize("NFKC", ours).casefold().split())
    words = [
        it for it in missing.elements() if not it[0].isdigit() and it not in letters
    ]
    found = (
        [f"numbers missing ({len(numbers)}): {' '.join(numbers[:12])}"]
        if numbers
        else []
    )
    if len(words) > MOST_WORDS_MISSING * wanted.total():
        found.append(
            f"words missing ({len(words)} of {wanted.total()}): {' '.join(words[:12])}"
        )
    return found


def misplaced_cells(ours: str, markup: str) -> list[str]:
    lines = [
        [our_tokens(cell) for cell in line.split("|")] for line in ours.splitlines()
    ]

    def holds(line: list[Counter[str]], row: dict[int, str]) -> bool:
        filled = (
            (column, tokens(text)) for column, text in row.items() if tokens(text)
        )
        return all(
            column < len(line) and cell <= line[column] for column, cell in filled
        )

    rows = [row for row in Html(markup).rows if len(row) > 1]
    lost = [row for row in rows if not any(holds(line, row) for line in lines)]
    return [f"rows out of their columns ({len(lost)}): {lost[0]}"] if lost else []


def differences(file: Path, ours: str, cache: Path) -> list[str]:
    def by(reader: Callable[[Path], str]) -> str:
        kept = (
            cache / f"{reader.__name__}-{hashlib.sha256(file.read_bytes()).hexdigest()}"
        )
        if not kept.exists():
            kept.write_text(reader(file))
        return kept.read_text()

    kind = file.suffix.lower()
    if kind == ".pdf":
        pages = re.split(r"(?m)^--- page \d+ ---\n", ours)
        pairs = zip(pages[1:] or pages, by(poppler).split("\f"), strict=False)
        compared = [pair for pair in pairs if not PICTURED.search(pair[0])]
        return missing_text(
            *("\n".join(pair[side] for pair in compared) for side in (0, 1))
        )
    if kind in WORKBOOKS:
        ours = "\n".join("\t".join(row) for row in csv.reader(io.StringIO(ours)))
    if kind == ".eml":
        return missing_text(ours, by(python_email))
    if kind == ".epub":
        return missing_text(ours, Html(by(pandoc)).text)
    cells = misplaced_cells(ours, by(pandoc)) if kind == ".docx" else []
    if kind == ".docx" and zipfile.is_zipfile(file) and has_deletions(file):
        return missing_text(ours, by(libreoffice_with_changes_accepted)) + cells
    return missing_text(ours, by(libreoffice)) + cells


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--taskloom", default="taskloom", help="the binary")
    parser.add_argument(
        "--texts", type=Path, help="compare another reader's NAME.txt files instead"
    )
    parser.add_argument(
        "--cache", type=Path, help="where to keep the other readers' texts"
    )
    parser.add_argument(
        "--most", type=float, default=2, help="in percent of the files compared"
    )
    parser.add_argument(
        "--most-refused", type=int, default=sys.maxsize, help="in files"
    )
    options = parser.parse_args()
    files = [
        it for folder in options.folders for it in sorted(folder.resolve().rglob("*"))
    ]
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        cache = options.cache or Path(home)
        cache.mkdir(parents=True, exist_ok=True)
        for file in (it for it in files if it.suffix.lower() in KINDS):
            verdict = "refused"
            try:
                if options.texts:
                    ours = (options.texts / f"{file.name}.txt").read_text()
                else:
                    ours = taskloom(options.taskloom, home, file)
                verdict = "not read by the other reader"
                found = differences(file, ours, cache)
                agreement = (
                    "the same, with pictures" if PICTURED.search(ours) else "the same"
                )
                verdict = "silently different" if found else agreement
            except (
                subprocess.CalledProcessError,
                FileNotFoundError,
                LookupError,
            ) as error:
                found = [str(getattr(error, "stderr", None) or error)[:200]]
            counts[verdict] += 1
            if found:
                print(f"{file.name}: {verdict}", *found, sep="\n    ", flush=True)
    compared = sum(
        count for verdict, count in counts.items() if verdict.startswith(("the", "sil"))
    )
    share = 100 * counts["silently different"] / max(compared, 1)
    print(*(f"{count} {verdict}" for verdict, count in counts.most_common()), sep="; ")
    print(f"{share:.1f}% of {compared} files differ silently.")
    return int(
        share > options.most
        or counts.total() - compared > options.most_refused
        or not compared
    )


if __name__ == "__main__":
    sys.exit(main())
