//! Outlook stores a mail's HTML inside RTF, by the rules of Microsoft's [MS-OXRTFEX].

use std::sync::LazyLock;

use regex::bytes::Regex;

/// A control word with its number, a byte in hexadecimal, an escaped byte, or any other.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s-u)(?:\\\*\s*)?\\([a-z]+)(-?[0-9]+)? ?|\\'(..)|\\.|.";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The HTML, unless this is ordinary RTF.
pub(super) fn html_in(rtf: &[u8]) -> Option<String> {
    #[derive(Clone, Copy, Default)]
    struct Group {
        is_only_for_rtf: bool,
        is_skipped: bool,
    }
    let (mut groups, mut group) = (Vec::new(), Group::default());
    let (mut html, mut bytes) = (String::new(), Vec::new());
    let (mut is_wrapper, mut encoding, mut stand_ins) = (false, encoding_rs::WINDOWS_1252, 0);
    for token in TOKEN.captures_iter(rtf) {
        let whole = token.get_match().as_bytes();
        let part = |index| token.get(index).and_then(|it| str::from_utf8(it.as_bytes()).ok());
        let number = part(2).and_then(|it| it.parse::<i32>().ok());
        let is_shown = !group.is_only_for_rtf && !group.is_skipped;
        match (part(1), whole) {
            (Some("fromhtml"), _) => is_wrapper = true,
            (Some("ansicpg"), _) => encoding = code_page(number?).unwrap_or(encoding),
            (Some("htmlrtf"), _) => group.is_only_for_rtf = number != Some(0),
            (Some("htmltag"), _) => group = Group::default(),
            (Some("fonttbl" | "colortbl"), _) | (_, [b'\\', b'*', ..]) => group.is_skipped = true,
            (_, b"{") => groups.push(group),
            (_, b"}") => group = groups.pop()?,
            _ if !is_shown => stand_ins = 0,
            (Some("par" | "line" | "tab"), _) => bytes.push(b'\n'),
            (Some("u"), _) => {
                html += &encoding.decode(&std::mem::take(&mut bytes)).0;
                html.extend(char::from_u32((number? as u16).into()));
                stand_ins = 1;
            }
            (Some(_), _) | (_, b"\r" | b"\n") => {}
            _ if stand_ins > 0 => stand_ins -= 1,
            (_, [b'\\', b'\'', ..]) => {
                bytes.extend(part(3).and_then(|it| u8::from_str_radix(it, 16).ok()))
            }
            (_, [.., character]) => bytes.push(*character),
            (_, []) => {}
        }
    }
    is_wrapper.then(|| html + &encoding.decode(&bytes).0)
}

fn code_page(number: i32) -> Option<&'static encoding_rs::Encoding> {
    codepage::to_encoding(number.try_into().ok()?)
}
