//! Rewrites an RTF file so that comments are notes, and headers and footers paragraphs.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// A control word with its number, or an escaped character.
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)(?:\\\*\s*)?\\([a-z]+)(-?[0-9]+)? ?|\\.").expect("the pattern is valid")
});

pub(super) fn rewrite(rtf: &[u8]) -> Vec<u8> {
    let mut copy = Vec::with_capacity(rtf.len());
    let (white, mut is_white) = (unseen_colours(rtf), false);
    let mut position = 0;
    while let Some(control) = CONTROL.captures_at(rtf, position) {
        let whole = control.get_match();
        let part = |index| control.get(index).and_then(|it| str::from_utf8(it.as_bytes()).ok());
        let (word, number) = (part(1).unwrap_or(""), part(2).and_then(|it| it.parse().ok()));
        copy.extend(&rtf[position..whole.start()]);
        copy.extend(replacement(word, number).map_or(whole.as_bytes(), str::as_bytes));
        position = whole.end();
        if word == "cf" {
            let was_white =
                std::mem::replace(&mut is_white, number.is_some_and(|it| white.contains(&it)));
            if is_white || was_white {
                copy.extend(if is_white { r"\i " } else { r"\i0 " }.bytes());
            }
        }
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

/// The numbers of the colours that are white, unless there is shading or a shape to see them on.
fn unseen_colours(rtf: &[u8]) -> Vec<usize> {
    static TABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\\colortbl([^}]*)").expect("the pattern is valid"));
    static GROUND: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)\\(?:(?:\w*cbpat\w*|cb|highlight|\w*shdng\w*|\w*shading)[1-9]|shp\b|background\b)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let Some(table) = TABLE.captures(rtf).filter(|_| !GROUND.is_match(rtf)) else {
        return Vec::new();
    };
    let is_white = |colour: &[u8]| colour.trim_ascii().ends_with(br"\red255\green255\blue255");
    let colours = table[1].split(|&byte| byte == b';').enumerate();
    colours.filter(|(_, colour)| is_white(colour)).map(|(number, _)| number).collect()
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
