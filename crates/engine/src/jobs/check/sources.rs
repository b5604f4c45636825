//! The values that texts give a figure to restate: their numerals, their numbers in words, and the
//! totals of their columns.

use std::{collections::HashMap, sync::LazyLock};

use regex::{Regex, RegexSet};

use super::numerals::{NUMERAL, PLAIN_NUMERAL, pattern, readings};

/// Words that change a figure's unit, each with the factor. Without one of them in sight, 21 is no
/// source for 21,000.
const UNITS: [(&str, f64); 8] = [
    (r"%|cent|prozent|процент|pence", 1e2),
    (r"thousand|tausend|mil|тыс|千|'000|000s|[0-9] ?(k|kb|kg|km|kw)\b|_k\b|gram|illion", 1e3),
    (r"[万萬만]", 1e4),
    (r"lakh", 1e5),
    (r"mill|mio\b|млн|百万|[0-9] ?(m|mn|mm|mb)\b|_m\b|illion", 1e6),
    (r"crore", 1e7),
    (r"[亿億억]", 1e8),
    (r"billion|trillion|milliard|mrd|млрд|[0-9] ?(b|bn|gb)\b", 1e9),
];
const WORDS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen \
                     fourteen fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";

/// The values of the numerals in `texts`, in any country's spelling.
pub(super) fn written_values(texts: &[&str]) -> Vec<f64> {
    let numerals =
        texts.iter().flat_map(|it| NUMERAL.find_iter(it).chain(PLAIN_NUMERAL.find_iter(it)));
    numerals.flat_map(|it| readings(it.as_str())).map(|reading| reading.value).collect()
}

/// The values that a careful reader gets from `texts` without a tool.
pub(super) fn implied_values(texts: &[&str]) -> Vec<f64> {
    let spelled = texts.iter().flat_map(|text| in_words(text)).map(|number| number.value);
    // With or without a header, and a tool's own last line.
    let lines = texts.iter().map(|text| text.lines().count());
    let lengths = lines.flat_map(|count| count.saturating_sub(2)..=count).map(|it| it as f64);
    spelled.chain(lengths).chain(totals(texts)).collect()
}

/// The numbers of one text that a reader may work with: its own, and the totals of its columns.
pub(super) fn operands(text: &str) -> Vec<f64> {
    let is_csv_line = |numeral: &str| numeral.contains(',') && readings(numeral).is_empty();
    let numerals = NUMERAL.find_iter(text).map(|it| it.as_str());
    let numerals = numerals.flat_map(|it| it.split(move |c| c == ',' && is_csv_line(it)));
    let written = numerals.filter_map(|it| Some(readings(it).first()?.value));
    let spelled = in_words(text).into_iter().filter(|it| it.is_whole).map(|it| it.value);
    let mut values =
        Vec::from_iter(written.chain(spelled).chain(totals(&[text]).into_iter().step_by(3)));
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

/// The factor of the word that `text` starts with, if that is one such as "million".
pub(super) fn scale_of(text: &str) -> Option<f64> {
    let scales = [("thousand", 1e3), ("million", 1e6), ("billion", 1e9)];
    scales.iter().find(|(word, _)| text.trim_start().starts_with(word)).map(|(_, factor)| *factor)
}

/// The factors by which a figure may differ from its source, given what `texts` speak of.
pub(super) fn units<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<f64> {
    static CUES: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(UNITS.map(|(cue, _)| format!("(?i){}", cue.replace(r"\b", r"(?-u:\b)"))))
            .expect("the patterns are valid")
    });
    let mut is_named = [false; UNITS.len()];
    texts.flat_map(|text| CUES.matches(text)).for_each(|unit| is_named[unit] = true);
    let named = UNITS.iter().zip(is_named).filter(|(_, is_named)| *is_named);
    named.flat_map(|((_, factor), _)| [*factor, factor.recip()]).chain([1.0]).collect()
}

/// A number in English words.
pub(crate) struct Spelled<'t> {
    pub value: f64,
    /// Whether no more words belong to it, as "five" does to "twenty".
    pub is_whole: bool,
    pub next_word: &'t str,
}

/// What each run of English number words comes to after each of its words.
pub(crate) fn in_words(text: &str) -> Vec<Spelled<'_>> {
    let (mut values, mut whole, mut group) = (Vec::<Spelled<'_>>::new(), 0.0, 0.0_f64);
    let words =
        text.split([' ', '-', '\n']).map(|it| it.trim_matches(|c: char| !c.is_alphabetic()));
    for word in words.chain([""]) {
        let place = |list: &str| list.split(' ').position(|it| it.eq_ignore_ascii_case(word));
        match (place(WORDS), place(TENS), place("and hundred thousand million billion")) {
            (Some(ones), ..) => group += ones as f64,
            (_, Some(tens), _) => group += 10.0 * (tens + 2) as f64,
            (.., Some(0)) => continue,
            (.., Some(1)) => group = 100.0 * group.max(1.0),
            (.., Some(scale)) => {
                (whole, group) = (whole + group.max(1.0) * 1e3_f64.powi(scale as i32 - 1), 0.0);
            }
            _ => {
                (whole, group) = (0.0, 0.0);
                if let Some(last) = values.last_mut().filter(|last| last.next_word.is_empty()) {
                    (last.is_whole, last.next_word) = (true, word);
                }
                continue;
            }
        }
        values.push(Spelled { value: whole + group, is_whole: false, next_word: "" });
    }
    values
}

/// The sum, the mean and the count of the numerals that follow the same word, and of those that
/// stand in the same column of one text.
fn totals(texts: &[&str]) -> Vec<f64> {
    static LABELLED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:([A-Za-z_]+)[^A-Za-z0-9_\n]*)?([0-9][0-9,.]*[0-9]|[0-9])"));
    #[derive(PartialEq, Eq, Hash)]
    enum Group<'a> {
        Label(&'a str),
        Column { text: usize, from_end: usize },
    }
    let mut groups = HashMap::<_, (f64, f64)>::new();
    let mut add = |group, numeral: &str| {
        if let Some(reading) = readings(numeral).first() {
            let (sum, count) = groups.entry(group).or_default();
            (*sum, *count) = (*sum + reading.value, *count + 1.0);
        }
    };
    for (index, text) in texts.iter().enumerate() {
        for found in LABELLED.captures_iter(text) {
            add(Group::Label(found.get(1).map_or("", |it| it.as_str())), &found[2]);
        }
        for line in text.lines() {
            let cells = line.rsplit([',', ';', '\t', '|']).map(str::trim).enumerate();
            for (from_end, cell) in cells.filter(|(_, cell)| cell.parse::<f64>().is_ok()) {
                add(Group::Column { text: index, from_end }, cell);
            }
        }
    }
    let several = groups.into_values().filter(|(_, count)| *count > 1.0);
    several.flat_map(|(sum, count)| [sum, sum / count, count]).collect()
}
