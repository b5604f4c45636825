//! All writing to the standard streams. A closed pipe is no error, and no text of a model or a tool
//! reaches a terminal with its control sequences intact.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use anyhow::Context;
use serde::Serialize;

/// Writes to standard output: unchanged into a pipe or a file, neutralised on a terminal.
pub fn data(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { escape_controls(text) } else { text.into() };
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes data that ends with a line break, adding one if it has none.
pub fn line(text: &str) -> anyhow::Result<()> {
    if text.ends_with('\n') { data(text) } else { data(&format!("{text}\n")) }
}

/// Writes lines that are for people, and so neutralised wherever they go.
pub fn lines(lines: impl IntoIterator<Item = String>) -> anyhow::Result<()> {
    let text: String = lines.into_iter().map(|line| line + "\n").collect();
    data(&escape_controls(&text))
}

/// Writes a value as one line of JSON.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    line(&serde_json::to_string(value)?)
}

/// Writes the value under `--json`, and otherwise the lines that describe it.
pub fn json_or_lines<Lines: IntoIterator<Item = String>>(
    wants_json: bool,
    value: &impl Serialize,
    describe: impl FnOnce() -> Lines,
) -> anyhow::Result<()> {
    if wants_json { json(value) } else { lines(describe()) }
}

/// Writes a line to standard error.
pub fn note(message: impl Display) {
    trusted(&escape_controls(&format!("{message}\n")));
}

/// Writes our own control sequences, or text that was neutralised before, to standard error.
pub fn trusted(text: &str) {
    // There is nowhere left to say that standard error failed.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Spells out the characters that steer a terminal or reorder its text. JSON stays valid.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let steers = |c: char| match c {
        '\n' | '\t' => false,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => c.is_control(),
    };
    if !text.contains(steers) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if steers(c) { safe.push_str(&format!("\\u{:04x}", c as u32)) } else { safe.push(c) }
    }
    safe.into()
}

/// The start of `text` on one neutralised line of at most `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    let start = &text[..text.floor_char_boundary(width.saturating_mul(16))];
    let words: Vec<_> = start.split_whitespace().collect();
    console::truncate_str(&escape_controls(&words.join(" ")), width, "…").into_owned()
}

/// `text` with each line moved right.
pub fn indent(text: &str) -> String {
    text.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
}

/// "1 task", "2 tasks".
pub fn count(number: impl Display, noun: &str) -> String {
    match (number.to_string().as_str(), noun.strip_suffix('y')) {
        ("1", _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ies"),
        (number, None) => format!("{number} {noun}s"),
    }
}
