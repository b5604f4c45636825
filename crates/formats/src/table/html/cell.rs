//! The text of a table cell as a browser shows it, without its footnote marks.

use html5ever::{
    LocalName,
    tokenizer::{Tag, TagKind},
};

#[derive(Default)]
pub(super) struct CellText {
    text: String,
    /// The hidden element that is open, and how many elements of its name are.
    hidden: Option<(LocalName, usize)>,
    /// Where in `text` the open `<sup>` starts.
    superscript: Option<usize>,
}

impl CellText {
    pub fn push(&mut self, text: &str) {
        if self.hidden.is_none() {
            self.text.push_str(text);
        }
    }

    pub fn tag(&mut self, tag: &Tag) {
        let opens = tag.kind == TagKind::StartTag;
        if let Some((name, depth)) = &mut self.hidden {
            if *name == tag.name {
                *depth = if opens { *depth + 1 } else { *depth - 1 };
            }
            self.hidden.take_if(|(_, depth)| *depth == 0);
            return;
        }
        match &*tag.name {
            "br" | "hr" => self.text.push(' '),
            // These have no end tag, so a hidden one hides nothing else.
            "img" | "input" | "link" | "meta" | "wbr" => {}
            _ if opens && !tag.self_closing && is_hidden(tag) => {
                self.hidden = Some((tag.name.clone(), 1));
            }
            "sup" if opens => self.superscript = Some(self.text.len()),
            "sup" => self.close_superscript(),
            "p" | "div" | "li" | "dt" | "dd" => self.text.push(' '),
            _ => {}
        }
    }

    /// Drops a footnote mark such as `[3]`, and keeps the 2 of 10² from making it 102.
    fn close_superscript(&mut self) {
        let Some(start) = self.superscript.take() else { return };
        let (before, raised) = self.text.split_at(start);
        let is_digit = |c: char| c.is_ascii_digit();
        if raised.trim_start().starts_with(['[', '(', '*', '†', '‡']) {
            self.text.truncate(start);
        } else if before.trim_end().ends_with(is_digit) && raised.starts_with(is_digit) {
            self.text.insert(start, '^');
        }
    }

    pub fn finish(self) -> String {
        let text = self.text.replace(['\u{ad}', '\u{200b}'], "");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// What is struck out is no data either.
pub(super) fn is_hidden(tag: &Tag) -> bool {
    let style = attribute(tag, "style").unwrap_or("").replace(' ', "").to_ascii_lowercase();
    attribute(tag, "hidden").is_some()
        || style.contains("display:none")
        || style.contains("visibility:hidden")
        || style.contains("line-through")
        || matches!(&*tag.name, "s" | "del" | "strike")
}

pub(super) fn attribute<'a>(tag: &'a Tag, name: &str) -> Option<&'a str> {
    tag.attrs.iter().find(|it| &*it.name.local == name).map(|it| &*it.value)
}
