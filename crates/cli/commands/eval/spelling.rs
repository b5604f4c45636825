//! One spelling for each value, so that a table is not marked down for how it writes a name, a date
//! or a number.

use std::{cmp::Ordering, collections::BTreeSet, sync::LazyLock};

use jiff::civil::Date;
use regex::Regex;
use serde_json::Value;
use taskloom_protocol::dates::mentions;
use unicode_normalization::UnicodeNormalization;

const LEGAL_FORMS: [(&str, &str); 4] =
    [("incorporated", "inc"), ("corporation", "corp"), ("company", "co"), ("limited", "ltd")];
const DAY_FIRST: &str = "%d/%m";
const MONTH_FIRST: &str = "%m/%d";
const NO_VALUE: [&str; 4] = ["", "null", "none", "na"];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\p{Sc}?\s?(-?(?:[0-9]{1,3}(?:,[0-9]{3})+|0|[1-9][0-9]*)(?:\.[0-9]+)?)\s?\p{Sc}?$")
        .expect("the pattern is valid")
});

/// Spells values, without the words that a suite says to ignore.
pub struct Spelling {
    ignored: Vec<Vec<String>>,
    /// Of the day and the month in `1/2/24`, if the table's other dates show it.
    order: Option<&'static str>,
}

impl Spelling {
    pub fn of(rows: &[Value], ignore: &[String]) -> Self {
        let cells = || rows.iter().filter_map(Value::as_object).flat_map(|row| row.values());
        let fitting =
            |order| cells().filter_map(|it| date_with_slashes(it.as_str()?, order)).count();
        let order = match fitting(DAY_FIRST).cmp(&fitting(MONTH_FIRST)) {
            Ordering::Greater => Some(DAY_FIRST),
            Ordering::Less => Some(MONTH_FIRST),
            Ordering::Equal => None,
        };
        let ignored = ignore.iter().map(|phrase| words(phrase)).filter(|it| !it.is_empty());
        Self { ignored: ignored.collect(), order }
    }

    /// The values in a cell: none, one, or those of a JSON list or of text split at semicolons.
    pub fn values(&self, cell: &Value) -> BTreeSet<String> {
        match cell {
            Value::Null => BTreeSet::new(),
            Value::Array(items) => items.iter().flat_map(|item| self.values(item)).collect(),
            Value::String(text) => match serde_json::from_str(text) {
                Ok(list @ Value::Array(_)) => self.values(&list),
                _ => text.split(';').filter_map(|part| self.value(part.trim())).collect(),
            },
            other => self.value(&other.to_string()).into_iter().collect(),
        }
    }

    fn value(&self, text: &str) -> Option<String> {
        let in_order = || Some(date_with_slashes(text, self.order?)?.to_string());
        let spelled = number(text).or_else(|| date(text)).or_else(in_order);
        let spelled = spelled.unwrap_or_else(|| self.name(text));
        (!NO_VALUE.contains(&spelled.as_str())).then_some(spelled)
    }

    fn name(&self, text: &str) -> String {
        let mut words = words(text);
        for phrase in &self.ignored {
            if let Some(start) = words.windows(phrase.len()).position(|it| it == phrase) {
                words.drain(start..start + phrase.len());
            }
        }
        // Without spaces, "L.L.C." is "LLC".
        words.strip_prefix(&["the".to_owned()]).unwrap_or(&words).concat()
    }
}

/// A column's name without letter case, spaces or underscores.
pub fn column_name(name: &str) -> String {
    words(name).concat()
}

fn words(text: &str) -> Vec<String> {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    let plain: String = text.nfkd().filter(|c| !is_accent(c)).collect();
    let plain = plain.to_lowercase().replace('&', " and ");
    let shorten = |word| LEGAL_FORMS.iter().find(|it| it.0 == word).map_or(word, |it| it.1);
    let words = plain.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| shorten(word).to_owned()).collect()
}

fn number(text: &str) -> Option<String> {
    let digits = NUMBER.captures(text)?[1].replace(',', "");
    Some(match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits,
    })
}

/// The date that is all of `text`, unless it can be misread, as `1/2/2024` can.
fn date(text: &str) -> Option<String> {
    let text = text.strip_suffix(" 00:00:00").unwrap_or(text);
    let mention = mentions(text).into_iter().next()?;
    let around = words(&[&text[..mention.range.start], &text[mention.range.end..]].join(" "));
    mention.date().filter(|_| around.iter().all(|word| word == "the")).map(|it| it.to_string())
}

fn date_with_slashes(text: &str, order: &str) -> Option<Date> {
    let year = if text.rsplit_once('/')?.1.len() == 2 { "%y" } else { "%Y" };
    Date::strptime(format!("{order}/{year}"), text).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn same(left: Value, right: Value) -> bool {
        let spelling = Spelling::of(&[], &["State of".into()]);
        spelling.values(&left) == spelling.values(&right)
    }

    #[test]
    fn only_the_way_of_writing_is_forgiven() {
        for (left, right, is_same) in [
            (json!("The Élan Company, L.L.C."), json!("ELAN CO LLC"), true),
            (json!("Ash & Oak Incorporated"), json!("ash and oak inc."), true),
            (json!("the State of Ohio"), json!("Ohio"), true),
            (json!("$1,200.50"), json!(1200.5), true),
            (json!("[\"B\", \"A\"]"), json!("a; b"), true),
            (json!("N/A"), Value::Null, true),
            (json!("Ash Inc"), json!("Ash Ltd"), false),
            (json!("Ash Inc"), json!("Ash"), false),
            (json!(-1.5), json!(15), false),
            (json!("007"), json!(7), false),
            (json!("1/2/2024"), json!("2024-01-02"), false),
            (json!(0), Value::Null, false),
        ] {
            assert_eq!(same(left.clone(), right.clone()), is_same, "{left} and {right}");
        }
    }

    #[test]
    fn a_tables_other_dates_show_which_is_the_day() {
        for (other, expected) in [("7/24/20", "2020-03-09"), ("24/07/2020", "2020-09-03")] {
            let spelling = Spelling::of(&[json!({"from": "03/09/20", "to": other})], &[]);
            assert_eq!(spelling.values(&json!("03/09/20")), spelling.values(&json!(expected)));
        }
    }

    #[test]
    fn a_date_is_the_same_in_each_form_and_differs_from_the_next_day() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let date = Date::new(random.i16(1900..2100), random.i8(1..=12), random.i8(1..=28));
            let date = date.unwrap();
            for form in ["%B %-d, %Y", "%-d %b %Y", "the %-dth day of %B, %Y", "%Y/%m/%d"] {
                let written = json!(date.strftime(form).to_string());
                assert!(same(written.clone(), json!(date.to_string())), "{written}");
                assert!(!same(written, json!(date.tomorrow().unwrap().to_string())));
            }
        }
    }
}
