//! Rewrites an RTF file so that comments are notes, and headers and footers paragraphs.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::rtf_tabs::TAB;

/// A control word with its number, or an escaped character.
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)(?:\\\*\s*)?\\([a-z]+)(-?[0-9]+)? ?|\\.").expect("the pattern is valid")
});

/// A shape's property that holds its words, as a watermark's does.
static WORD_ART: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)\{\\sp\s*\{\\sn gtextUNICODE\}\s*\{\\sv ([^{}]+)\}\s*\}";
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) fn rewrite(rtf: &[u8]) -> Vec<u8> {
    let rtf = &*super::bullets::keep_in_rtf(rtf);
    let rtf = &*WORD_ART.replace_all(rtf, br"{\shptxt ${1}\par}");
    let mut copy = Vec::with_capacity(rtf.len());
    let (white, mut is_white) = (unseen_colours(rtf), false);
    let mut marker = Marker::of(rtf);
    let mut position = 0;
    while let Some(control) = CONTROL.captures_at(rtf, position) {
        let whole = control.get_match();
        let part = |index| control.get(index).and_then(|it| str::from_utf8(it.as_bytes()).ok());
        let (word, number) = (part(1).unwrap_or(""), part(2).and_then(|it| it.parse().ok()));
        marker.copy_text(&rtf[position..whole.start()], &mut copy);
        marker.follow(word, number);
        if !(marker.covers() && matches!(word, "" | "u")) {
            copy.extend(replacement(word, number).map_or(whole.as_bytes(), str::as_bytes));
        }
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
    marker.copy_text(&rtf[position..], &mut copy);
    copy
}

/// Puts a bar in the place of the black words under a black marker.
#[derive(Default)]
struct Marker {
    black: Vec<usize>,
    /// For each open group, the numbers of the colours of its text, its marker and its shading.
    groups: Vec<[usize; 3]>,
    has_put_bar: bool,
    is_in_body: bool,
}

impl Marker {
    fn of(rtf: &[u8]) -> Self {
        Self { black: numbers_of(rtf, [0; 3]), ..Self::default() }
    }

    fn covers(&self) -> bool {
        let is_black = |number: &usize| *number > 0 && self.black.contains(number);
        // Text that has no colour of its own turns white on black shading, but not under a marker.
        self.groups.last().is_some_and(|[text, marker, shading]| match *marker {
            0 => is_black(shading) && is_black(text),
            _ => is_black(marker) && (*text == 0 || is_black(text)),
        })
    }

    fn follow(&mut self, word: &str, number: Option<usize>) {
        self.is_in_body |= word == "pard";
        match (word, self.groups.last_mut()) {
            ("cf", Some([colour, ..]))
            | ("highlight", Some([_, colour, _]))
            | ("chcbpat", Some([.., colour])) => *colour = number.unwrap_or(0),
            ("plain", Some(group)) => *group = [0; 3],
            _ => {}
        }
    }

    fn copy_text(&mut self, text: &[u8], copy: &mut Vec<u8>) {
        for &byte in text {
            match byte {
                b'{' => self.groups.push(self.groups.last().copied().unwrap_or_default()),
                b'}' => _ = self.groups.pop(),
                b'\r' | b'\n' => {}
                // TextEdit writes a tab as it is. The tables of fonts and colours may be indented so.
                b'\t' if self.is_in_body => {
                    copy.extend(TAB.bytes());
                    continue;
                }
                _ if self.covers() => {
                    if !std::mem::replace(&mut self.has_put_bar, true) {
                        copy.extend(br"{\uc1\u9608?\u9608?\u9608?\u9608?}");
                    }
                    continue;
                }
                _ => self.has_put_bar = false,
            }
            copy.push(byte);
        }
    }
}

/// The colours that the file refers to by number. The first is mostly left to the viewer.
pub(super) fn colour_table(rtf: &[u8]) -> Vec<Option<[u8; 3]>> {
    static TABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\\colortbl([^}]*)").expect("the pattern is valid"));
    let Some(table) = TABLE.captures(rtf) else { return Vec::new() };
    let colour = |entry: &str| {
        let channel =
            |name| entry.split('\\').find_map(|it| it.strip_prefix(name)?.trim().parse().ok());
        Some([channel("red")?, channel("green")?, channel("blue")?])
    };
    String::from_utf8_lossy(&table[1]).split(';').map(colour).collect()
}

fn numbers_of(rtf: &[u8], colour: [u8; 3]) -> Vec<usize> {
    let colours = colour_table(rtf).into_iter().enumerate();
    colours.filter(|(_, it)| *it == Some(colour)).map(|(number, _)| number).collect()
}

/// The numbers of the colours that are white, unless there is shading or a shape to see them on.
fn unseen_colours(rtf: &[u8]) -> Vec<usize> {
    static GROUND: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)\\(?:(?:\w*cbpat\w*|cb|highlight|\w*shdng\w*|\w*shading)[1-9]|shp\b|background\b)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    if GROUND.is_match(rtf) { Vec::new() } else { numbers_of(rtf, [u8::MAX; 3]) }
}

fn replacement(word: &str, number: Option<usize>) -> Option<&'static str> {
    let switch = |on, off| if number == Some(0) { off } else { on };
    Some(match word {
        // Something must stand here, or the text after it would join the word before it.
        "b" | "i" => r"\ulnone ",
        "super" => switch(r"\b ", r"\b0 "),
        "up" => switch(r"\b ", r"\b0 "),
        "nosupersub" => r"\b0 ",
        // The character that starts a subscript.
        "sub" => switch(r"\b {\uc1\u-8190?}", r"\b0 "),
        "tab" => TAB,
        "v" => switch(r"\i ", r"\i0 "),
        "deleted" => switch(r"\strike ", r"\strike0 "),
        "annotation" => r"\footnote [Comment] ",
        "header" | "headerl" | "headerr" | "headerf" => "[Header] ",
        "footer" | "footerl" | "footerr" | "footerf" => "[Footer] ",
        _ => return None,
    })
}
