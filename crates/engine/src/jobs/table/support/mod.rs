//! Whether a value follows from its quote. Code gives the value its type, so a model may write it
//! as the document does.

mod date;
mod name;
mod number;
mod typed;
mod words;

use serde_json::Value;
use taskloom_protocol::{CellStatus, Column, ColumnType, text::plain};

pub(crate) use self::typed::typed;
pub(super) use self::{
    date::has_a_day,
    name::{bare_name, is_alias},
    words::squeezed,
};

/// How a document writes what can be read in two ways.
#[derive(Clone, Copy, Default)]
pub(crate) struct Notation {
    pub has_decimal_comma: bool,
    /// None if no date shows it.
    pub is_day_first: Option<bool>,
    /// Whether it says that figures are in thousands or millions.
    scales_figures: bool,
}

impl Notation {
    pub(super) fn new(has_decimal_comma: bool, is_day_first: Option<bool>) -> Self {
        Self { has_decimal_comma, is_day_first, scales_figures: false }
    }

    pub(super) fn of(text: &str) -> Self {
        Self {
            has_decimal_comma: number::has_decimal_comma(text),
            is_day_first: date::is_day_first(text),
            scales_figures: number::scales_figures(text),
        }
    }
}

/// The value in its column's type, and whether it is checked or only quoted. An error says why it does
/// not follow, to a model and a person alike.
pub(super) type Supported = Result<(Value, CellStatus), String>;

pub(super) fn support(
    column: &Column,
    value: &Value,
    quote: &str,
    notation: Notation,
) -> Supported {
    let text = plain(value);
    let text = text.trim();
    match column.kind {
        _ if value.is_array() || value.is_object() => Err(format!("{text} is not one value.")),
        ColumnType::Number => number::support(column, value, quote, notation),
        ColumnType::Date => date::support(text, quote, notation),
        ColumnType::Boolean => match &*text.to_lowercase() {
            "true" | "yes" => Ok((true.into(), CellStatus::Quoted)),
            "false" | "no" => Ok((false.into(), CellStatus::Quoted)),
            _ => Err(format!("\"{text}\" is neither true nor false.")),
        },
        ColumnType::Name if column.options.is_empty() => name::support(text, quote),
        _ if column.options.is_empty() => words::support(text, quote),
        _ => words::support_option(text, &column.options, quote),
    }
}

/// Whether a model means "none" by `value`, or has copied a line that was left to be filled in.
pub(super) fn is_blank(value: &Value) -> bool {
    const NONE: [&str; 5] = ["null", "n/a", "not stated", "not specified", "not found"];
    let is_none = |text: &str| NONE.iter().any(|none| none.eq_ignore_ascii_case(text.trim()));
    let is_unfilled =
        |text: &str| text.chars().all(|it| it.is_whitespace() || "_-–—.…,[]".contains(it));
    value.is_null() || value.as_str().is_some_and(|text| is_none(text) || is_unfilled(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{CellStatus::*, *};

    fn check(kind: ColumnType, value: Value, quote: &str) -> Option<(Value, CellStatus)> {
        let mut column = Column::new("it");
        column.kind = kind;
        support(&column, &value, quote, Notation::of(quote)).ok()
    }

    #[test]
    fn a_number_follows_from_any_usual_spelling_and_from_nothing_else() {
        for (value, quote, expected) in [
            (json!(14189), "Net sales $ 14,189", Some((json!(14189), Checked))),
            (json!("$ 14,189"), "Net sales $ 14,189", Some((json!(14189), Checked))),
            (json!(41189), "Net sales $ 14,189", None),
            (json!(14.189), "Net sales $ 14,189", None),
            (json!(189), "Net sales $ 14,189", None),
            (json!("1.234"), "1.234 Stück zu 5,50 €", Some((json!(1234), Checked))),
            (json!("1 234,50"), "Total : 1 234,50 €", Some((json!(1234.5), Checked))),
            (json!("(350.00)"), "Net (350.00)", Some((json!(-350), Checked))),
            (json!("1.200,-"), "Miete 1.200,- EUR", Some((json!(1200), Checked))),
            (json!(2500), "Kaution: 2.500 €", Some((json!(2500), Checked))),
            (json!("1.250"), "Die Fläche ist 1.250 m²", Some((json!(1250), Checked))),
            (json!("1.250"), "The rate is 1.250 to the euro", Some((json!(1.25), Checked))),
            (json!(1_200_000), "金额 120万元", Some((json!(1_200_000), Checked))),
            (json!(-750), "Total: 750", None),
            (json!(-750), "750 on signing, unless waived", None),
            (json!(-750), "sales fell by 750", Some((json!(-750), Quoted))),
            (json!(-750), "a loss of 750", Some((json!(-750), Quoted))),
            (json!(-350), "Balance -$350", Some((json!(-350), Checked))),
            (json!(350), "Balance: -350", None),
            (json!(3410), "Net income (loss) (3,410)", None),
            (json!(320), "Balance: 320.00-", None),
            (json!("($5,000)"), "five thousand dollars ($5,000)", Some((json!(5000), Checked))),
            (json!(1.2), "up to $1.2 million", Some((json!(1_200_000), Checked))),
            (json!("$1.2 million"), "up to $1.2 million", Some((json!(1_200_000), Checked))),
            (
                json!(14_189_000_000_u64),
                "(in millions) 14,189",
                Some((json!(14_189_000_000_u64), Quoted)),
            ),
            (json!(14_189_000), "Net sales 14,189", None),
            (json!("4.5%"), "at 4.5% a year", Some((json!(4.5), Checked))),
            (json!(0.045), "at 4.5% a year", Some((json!(0.045), Checked))),
            (json!(0.5), "a fee of .5 points", Some((json!(0.5), Checked))),
            (json!("thirty"), "within thirty days", Some((json!(30), Checked))),
            (json!(20), "within twenty-five days", None),
            (json!(24), "for two (2) years", Some((json!(24), Quoted))),
            (json!(1375), "EUR 4,125 a quarter", Some((json!(1375), Quoted))),
            (json!(833.33), "10,000 per annum", Some((json!(833.33), Quoted))),
            (json!(12_000), "a monthly rent of 1,000", Some((json!(12_000), Quoted))),
            (json!(1375), "a deposit of 4,125", None),
            (json!(1370), "EUR 4,125 a quarter", None),
            (json!(0), "No fee is due", Some((json!(0), Quoted))),
            (json!(90), "No fee is due", None),
        ] {
            assert_eq!(check(ColumnType::Number, value, quote), expected, "{quote}");
        }
    }

    #[test]
    fn a_date_follows_from_any_usual_spelling_and_is_never_guessed() {
        for (value, quote, expected) in [
            ("14th day of May 2003", "this 14th day of May, 2003", Some(("2003-05-14", Checked))),
            ("2003-05-14", "May 14, 2003", Some(("2003-05-14", Checked))),
            ("2003-05-15", "May 14, 2003", None),
            ("03/23/20", "Flight 03/23/20 - 04/07/20", Some(("2020-03-23", Checked))),
            ("04/07/20", "Flight 03/23/20 - 04/07/20", Some(("2020-04-07", Checked))),
            ("2020-07-04", "Flight 03/23/20 - 04/07/20", None),
            ("04/07/2020", "Due 04/07/2020", None),
            ("2020-07-04", "Due 04/07/2020", Some(("2020-07-04", Quoted))),
            ("Feb21/20", "Feb15/20 - Feb21/20", Some(("2020-02-21", Checked))),
            ("3-Jun-19", "on 3-Jun-19", Some(("2019-06-03", Checked))),
            ("3. März 2024", "am 3. März 2024", Some(("2024-03-03", Checked))),
            ("2024-03-03", "am 3. Oktober 2024", None),
            ("2024-03-03", "3 units shipped in 2024", None),
            ("2024-03-03", "3 Μαρτίου 2024", Some(("2024-03-03", Quoted))),
            ("2024-03-05", "Date 20240305", Some(("2024-03-05", Checked))),
            ("5 Mar '24", "on 5 Mar '24", Some(("2024-03-05", Checked))),
            ("May 2003", "as of May __, 2003", Some(("2003-05", Checked))),
            ("2019-03-21", "this twenty-first day of March, 2019", Some(("2019-03-21", Checked))),
            ("2024-03-05", "March 3-5, 2024", Some(("2024-03-05", Checked))),
            ("2003-05-01", "as of May 2003", None),
            ("2003-05-14", "the date first written above", None),
        ] {
            let expected = expected.map(|(date, status)| (json!(date), status));
            assert_eq!(check(ColumnType::Date, json!(value), quote), expected, "{value}: {quote}");
        }
    }

    #[test]
    fn a_name_or_a_figure_in_a_text_must_be_in_the_quote() {
        for (value, quote, expected) in [
            ("Ohio", "governed by the laws of OHIO", Some(Checked)),
            ("Delaware", "governed by the laws of Ohio", None),
            ("Virginia", "the laws of Virginias", None),
            ("Virginia", "the laws of West Virginia", None),
            ("INV-2024", "No. INV-2024-0871-B", None),
            ("Acme Inc.", "Acme Holdings Ltd and Birch Inc.", None),
            ("john@acme.com", "jane@acme.com", None),
            ("30 months", "thirty (30) days", None),
            ("Texas", "Austin, TX", Some(Quoted)),
            ("EUR", "€450", Some(Quoted)),
            ("Nike Inc", "NIKE, Inc., an Oregon company", Some(Checked)),
            ("Müller GmbH", "MULLER GMBH", Some(Checked)),
            ("New York", "Albany, N.Y.", Some(Quoted)),
            ("State of Ohio", "under Ohio law", Some(Quoted)),
            ("2 years", "two years", Some(Quoted)),
            ("3 years", "two (2) years", None),
            ("INV-4417", "Invoice INV-4471", None),
            ("Either side may end it with notice", "may be terminated by notice", Some(Quoted)),
            ("Yes", "shall not compete", Some(Quoted)),
            ("北京", "适用北京市法律", Some(Checked)),
            ("上海", "适用北京市法律", None),
            ("上海腾讯有限公司", "甲方：北京华为技术有限公司", None),
            ("Smith and Sons Limited", "Smith & Sons Ltd", Some(Quoted)),
            ("Smith Limited", "Smith Inc", None),
        ] {
            let status = check(ColumnType::Text, json!(value), quote).map(|(_, status)| status);
            assert_eq!(status, expected, "{value}");
        }
    }

    #[test]
    fn a_line_to_be_filled_in_is_blank() {
        for value in ["", "-", "________", "[ ]", "....", "_____, ____"] {
            assert!(is_blank(&json!(value)), "{value}");
        }
        assert!(!is_blank(&json!("€")) && !is_blank(&json!("-1")));
    }

    #[test]
    fn whatever_a_model_writes_is_judged_and_a_quote_without_words_checks_nothing() {
        let pieces = "_|*|%|€|é|北|İ|²|٣|(|)|\"|,|.|-|/|@| | |0|7|31|2024|99999999999999999999|May|Inc|of|the|and|New |week|million|first day ";
        let pieces = Vec::from_iter(pieces.split('|'));
        let mut random = fastrand::Rng::with_seed(30);
        let mut text =
            || String::from_iter((0..random.u8(..6)).map(|_| pieces[random.usize(..pieces.len())]));
        for _ in 0..5000 {
            let (value, rest) = (text(), text());
            for kind in [ColumnType::Text, ColumnType::Name, ColumnType::Number, ColumnType::Date] {
                check(kind, json!(value), &format!("{rest}{value}"));
                check(kind, json!(value), &rest);
                let status = check(kind, json!(value), "***").map(|(_, status)| status);
                assert_ne!(status, Some(Checked), "{value}");
            }
        }
    }

    #[test]
    fn a_number_is_read_back_from_its_spelling_and_a_neighbour_is_not() {
        let mut random = fastrand::Rng::with_seed(30);
        for _ in 0..2000 {
            let (thousands, ones, cents) =
                (random.u32(1..999), random.u32(..1000), random.u32(1..100));
            let [group, point] =
                random.choice([[",", "."], [".", ","], [" ", ","], ["'", "."]]).unwrap();
            let written = format!("{thousands}{group}{ones:03}{point}{cents:02}");
            let quote = format!("Total due: {written} EUR");
            let exact: f64 = format!("{thousands}{ones:03}.{cents:02}").parse().unwrap();
            for value in [json!(exact), json!(written)] {
                assert_eq!(check(ColumnType::Number, value, &quote), Some((json!(exact), Checked)));
            }
            assert_eq!(check(ColumnType::Number, json!(exact + 0.01), &quote), None, "{quote}");
        }
    }
}
