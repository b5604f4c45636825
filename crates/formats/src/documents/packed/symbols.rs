//! What the codes of the fonts Symbol and Wingdings look like. Files give them as Latin letters,
//! or as private characters from U+F000 on.

const SYMBOL_FROM_20: &str = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_\
    ‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
const SYMBOL_FROM_A0: &str =
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑";
const PRIVATE_CODES: std::ops::RangeInclusive<char> = '\u{f020}'..='\u{f0ff}';

pub(super) fn is_font(name: &str) -> bool {
    ["Symbol", "Wingdings", "Wingdings 2"].contains(&name)
}

/// What `character` looks like in `font`.
pub(in crate::documents) fn in_font(font: &str, character: char) -> char {
    let code = match character {
        ' '..='\u{ff}' => character as u8,
        _ if PRIVATE_CODES.contains(&character) => character as u8,
        _ => return character,
    };
    let known = match font.to_lowercase().as_str() {
        "symbol" => symbol(code),
        "wingdings" => wingdings(code),
        "wingdings 2" => wingdings_2(code),
        _ => return in_unknown_font(character),
    };
    known.unwrap_or('•')
}

/// The likeliest look of a private character. The two fonts' usual codes barely overlap.
pub(in crate::documents) fn in_unknown_font(character: char) -> char {
    let code = character as u8;
    match code {
        _ if !PRIVATE_CODES.contains(&character) => character,
        0x6f | 0x78 | 0xa7 | 0xa8 | 0xd8 | 0xe0.. => wingdings(code).unwrap_or('•'),
        _ => symbol(code).unwrap_or('•'),
    }
}

fn symbol(code: u8) -> Option<char> {
    match code {
        0xa0.. => SYMBOL_FROM_A0.chars().nth(usize::from(code - 0xa0)),
        _ => SYMBOL_FROM_20.chars().nth(usize::from(code.checked_sub(0x20)?)),
    }
}

fn wingdings(code: u8) -> Option<char> {
    Some(match code {
        b' ' => ' ',
        b'J' => '☺',
        b'L' => '☹',
        b'o'..=b'r' | 0xa8 => '☐',
        b'x' | 0xfd => '☒',
        0xa1 => '○',
        0xdf | 0xe7 => '←',
        0xe0 | 0xe8 => '→',
        0xe1 | 0xe9 => '↑',
        0xe2 | 0xea => '↓',
        0xfb => '✗',
        0xfc => '✓',
        0xfe => '☑',
        _ => return None,
    })
}

fn wingdings_2(code: u8) -> Option<char> {
    Some(match code {
        b' ' => ' ',
        b'O' => '✗',
        b'P' => '✓',
        b'R' => '☑',
        b'Q' | b'S' | b'T' => '☒',
        b'*' | 0xa3 => '☐',
        _ => return None,
    })
}
