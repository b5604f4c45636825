//! Rewrites an RTF file so that comments are notes, and headers and footers paragraphs.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// A control word with its number, or an escaped character.
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)(?:\\\*\s*)?\\([a-z]+)(-?[0-9]+)? ?|\\.").expect("the pattern is valid")
});

pub(super) fn rewrite(rtf: &[u8]) -> Vec<u8> {
    let mut copy = Vec::with_capacity(rtf.len());
    let mut position = 0;
    while let Some(control) = CONTROL.captures_at(rtf, position) {
        let whole = control.get_match();
        let part = |index| control.get(index).and_then(|it| str::from_utf8(it.as_bytes()).ok());
        let (word, number) = (part(1).unwrap_or(""), part(2).and_then(|it| it.parse().ok()));
        copy.extend(&rtf[position..whole.start()]);
        copy.extend(replacement(word, number).map_or(whole.as_bytes(), str::as_bytes));
        position = whole.end();
        if word == "bin" {
            let data = &rtf[position..];
            let data = data.get(..number.unwrap_or(0)).unwrap_or(data);
            copy.extend(data);
            position += data.len();
        }
    }
    copy.extend(&rtf[position..]);
    copy
}

fn replacement(word: &str, number: Option<usize>) -> Option<&'static str> {
    let switch = |on, off| if number == Some(0) { off } else { on };
    Some(match word {
        // Something must stand here, or the text after it would join the word before it.
        "b" | "i" => r"\ulnone ",
        "super" => switch(r"\b ", r"\b0 "),
        "up" => switch(r"\b ", r"\b0 "),
        "nosupersub" | "sub" => r"\b0 ",
        "v" => switch(r"\i ", r"\i0 "),
        "deleted" => switch(r"\strike ", r"\strike0 "),
        "annotation" => r"\footnote [Comment] ",
        "header" | "headerl" | "headerr" | "headerf" => "[Header] ",
        "footer" | "footerl" | "footerr" | "footerf" => "[Footer] ",
        _ => return None,
    })
}
