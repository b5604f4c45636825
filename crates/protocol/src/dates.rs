//! The dates that a piece of prose names, with the months' names or in numbers.

use std::{
    collections::HashMap,
    ops::{Range, RangeInclusive},
    sync::LazyLock,
};

use jiff::civil::Date;

/// The months' names, in lower case.
pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// What other languages of Europe call each month in a date.
const FOREIGN_MONTHS: [&str; 12] = [
    "januar jänner janvier janv enero gennaio janeiro januari ianuarie stycznia ledna január tammikuuta ocak января січня",
    "februar février fevrier févr febrero febbraio fevereiro februari februarie lutego února február helmikuuta şubat февраля лютого",
    "märz maerz mrz mars marzo março maart marts maret martie marca března március maaliskuuta mart марта березня",
    "avril avr abril aprile aprilie kwietnia dubna április huhtikuuta nisan апреля квітня",
    "mai mayo maggio maio mei maj maja května május toukokuuta mayıs мая травня",
    "juni juin junio giugno junho iunie czerwca června június kesäkuuta haziran июня червня",
    "juli juillet juil julio luglio julho iulie lipca července július heinäkuuta temmuz июля липня",
    "août aout agosto augustus augusti agustus sierpnia srpna augusztus elokuuta ağustos августа серпня",
    "septembre septiembre settembre setembro septembrie września září szeptember syyskuuta eylül сентября вересня",
    "oktober okt octobre octubre ottobre outubro octombrie października října október lokakuuta ekim октября жовтня",
    "novembre noviembre novembro noiembrie listopada listopadu marraskuuta kasım ноября листопада",
    "dezember dez décembre decembre déc diciembre dicembre dezembro desember decembrie grudnia prosince joulukuuta aralık декабря грудня",
];
/// Any other number of four digits is more likely an amount or a serial number.
const YEARS: RangeInclusive<i16> = 1500..=2199;
/// The number after one of these names a part of something.
const LABELS: &str = "section sections clause clauses article articles paragraph paragraphs \
    schedule exhibit chapter version v no";

/// A day, a month or a year that a text names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    /// Absent in "May 8th".
    pub year: Option<i16>,
    /// From 1 to 12.
    pub month: Option<i8>,
    /// Present only with a month.
    pub day: Option<i8>,
    /// Whether it is a whole date that can be read in two ways, like `5/4/2003`. It then has only
    /// its year.
    pub is_ambiguous: bool,
    /// Its bytes in the text.
    pub range: Range<usize>,
}

impl Mention {
    /// The day that it names, if it names one in full.
    pub fn date(&self) -> Option<Date> {
        Date::new(self.year?, self.month?, self.day?).ok()
    }
}

/// The first whole date in `text`, such as "this 14th day of May, 2003". None if that one can be
/// read in two ways.
pub fn first_date(text: &str) -> Option<Date> {
    mentions(text).into_iter().find(|it| it.is_ambiguous || it.date().is_some())?.date()
}

/// Every day, month and year that `text` names, in order.
pub fn mentions(text: &str) -> Vec<Mention> {
    let words = words(text);
    let mut found = Vec::new();
    let mut next = 0;
    while next < words.len() {
        let (before, rest) = words.split_at(next);
        if let Some(length) = label_number(before.last(), rest) {
            next += length;
        } else if let Some((mention, length)) = read(before.last(), rest) {
            found.push(Mention {
                range: rest[0].range.start..rest[length - 1].range.end,
                ..mention
            });
            next += length;
        } else {
            next += 1;
        }
    }
    found
}

/// The number of the month that `word` names: in English in full or by three letters or more, or in
/// another language.
pub fn month_named(word: &str) -> Option<i8> {
    static NUMBERS: LazyLock<HashMap<&str, i8>> = LazyLock::new(|| {
        let names = MONTHS.into_iter().zip(FOREIGN_MONTHS).zip(1..);
        let spellings = names.flat_map(|((english, others), number)| {
            let starts = (3..=english.len()).map(|length| &english[..length]);
            starts.chain(others.split(' ')).map(move |name| (name, number))
        });
        spellings.collect()
    });
    NUMBERS.get(&*word.to_lowercase()).copied()
}

/// A run of digits or of letters.
struct Word<'a> {
    text: &'a str,
    /// What stands between it and the word before.
    gap: &'a str,
    range: Range<usize>,
}

impl Word<'_> {
    fn is_number(&self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_digit())
    }

    fn is_one_of(&self, words: &str) -> bool {
        words.split(' ').any(|word| word.eq_ignore_ascii_case(self.text))
    }

    fn year(&self) -> Option<i16> {
        self.text.parse().ok().filter(|year| self.text.len() == 4 && YEARS.contains(year))
    }

    fn up_to(&self, most: i8) -> Option<i8> {
        self.text.parse().ok().filter(|number| self.text.len() <= 2 && (1..=most).contains(number))
    }

    /// Whether it may go on a date that the word before belongs to. A form has blanks to fill in.
    fn is_joined(&self) -> bool {
        self.gap.chars().all(|mark| mark.is_whitespace() || ",.-/_".contains(mark))
    }

    /// The mark that joins it to the word before, as the parts of `2003-05-04` are.
    fn separator(&self) -> Option<char> {
        match self.gap.trim() {
            "年" | "月" | "년" | "월" => Some('月'),
            mark => mark.parse().ok().filter(|mark| "-/.".contains(*mark)),
        }
    }
}

/// The words of `text`, without those that only pad a date, as in "the 14th day of May".
fn words(text: &str) -> Vec<Word<'_>> {
    // Chinese and Japanese put no space between a date and the words around it.
    let is_letter = |letter: char| letter.is_alphabetic() && letter < '\u{2e80}';
    let is_digit = |digit: char| digit.is_ascii_digit();
    let mut words: Vec<Word<'_>> = Vec::new();
    let mut end = 0;
    while let Some(skipped) = text[end..].find(|it| is_letter(it) || is_digit(it)) {
        let (gap, start) = (&text[end..end + skipped], end + skipped);
        let belongs = if text[start..].starts_with(is_digit) { is_digit } else { is_letter };
        end = text[start..].find(|it| !belongs(it)).map_or(text.len(), |length| start + length);
        let word = Word { text: &text[start..end], gap, range: start..end };
        let is_padding = word.is_one_of("st nd rd th day of de del er º") && word.is_joined();
        match words.last_mut().filter(|last| is_padding && last.is_number()) {
            Some(number) => number.range.end = end,
            None if is_padding && word.is_one_of("of de del") => {}
            None => words.push(word),
        }
    }
    words
}

/// How many of `words` make a number that only names something: a section's, or one of more parts
/// than a date has.
fn label_number(before: Option<&Word<'_>>, words: &[Word<'_>]) -> Option<usize> {
    let (first, rest) = words.split_first().filter(|(first, _)| first.is_number())?;
    let separator = rest.first().map(|it| it.gap).filter(|gap| matches!(*gap, "." | "-" | "/"));
    let parts =
        1 + rest.iter().take_while(|it| it.is_number() && Some(it.gap) == separator).count();
    let has_label = first.gap.trim_end().ends_with('§')
        || before.is_some_and(|word| word.is_one_of(LABELS))
            && matches!(first.gap.trim(), "" | ".");
    (has_label || parts > 3).then_some(parts)
}

/// The date that `words` start with, and how many of them it takes.
fn read(before: Option<&Word<'_>>, words: &[Word<'_>]) -> Option<(Mention, usize)> {
    let lone_year = || Some((period(Some(words[0].year()?), None, None), 1));
    in_numbers(words).or_else(|| with_month_name(before, words)).or_else(lone_year)
}

fn period(year: Option<i16>, month: Option<i8>, day: Option<i8>) -> Mention {
    Mention { year, month, day, is_ambiguous: false, range: 0..0 }
}

/// `2003-05-04`, `2003年5月`, `5/14/2003` or `4.5.2003`.
fn in_numbers(words: &[Word<'_>]) -> Option<(Mention, usize)> {
    let second = words.get(1)?;
    let separator = second.separator()?;
    let third = words.get(2).filter(|third| third.separator() == Some(separator));
    if let Some(year) = words[0].year() {
        let day = third.and_then(|third| third.up_to(31));
        return Some((
            period(Some(year), Some(second.up_to(12)?), day),
            2 + usize::from(day.is_some()),
        ));
    }
    let year = third?.year()?;
    let (one, other) = (words[0].up_to(31)?, second.up_to(31)?);
    let [day_first, month_first] =
        [(other, one), (one, other)].map(|(month, day)| Date::new(year, month, day).ok());
    let mention = match (day_first, month_first) {
        // Nobody who writes dots puts the month first.
        (Some(_), Some(_)) if one != other && separator != '.' => {
            Mention { is_ambiguous: true, ..period(Some(year), None, None) }
        }
        _ => day_first
            .or(month_first)
            .map(|it| period(Some(year), Some(it.month()), Some(it.day())))?,
    };
    Some((mention, 3))
}

/// `May 4, 2003`, `4 May 2003` or `2003 May 4`, or a part of one of the first two.
fn with_month_name(before: Option<&Word<'_>>, words: &[Word<'_>]) -> Option<(Mention, usize)> {
    let word = |at: usize| words.get(at).filter(|_| words[1..=at].iter().all(Word::is_joined));
    let (year, day) = (|at| word(at)?.year(), |at| word(at)?.up_to(31));
    let (year_part, month, day_part) = if let Some(month) = month_named(words[0].text) {
        (year(1 + usize::from(day(1).is_some())), month, day(1))
    } else {
        // In "Invoice 12, June 3, 2019" and "Room 12 June 3, 2019", the first number is no part.
        let name = word(1).filter(|name| !name.gap.contains(','))?;
        let month = month_named(name.text).filter(|_| day(2).is_none() || year(3).is_none())?;
        match year(0) {
            Some(year) => (Some(year), month, Some(day(2)?)),
            None => (year(2), month, Some(day(0)?)),
        }
    };
    let length = 1 + usize::from(year_part.is_some()) + usize::from(day_part.is_some());
    // "May" and "march" are verbs too.
    let is_date = length > 1 || before.is_some_and(|word| word.is_one_of("in during"));
    is_date.then(|| (period(year_part, Some(month), day_part), length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_whole_date_is_found_among_other_numbers() {
        for (text, expected) in [
            ("Invoice 4471, June 3, 2019", "2019-06-03"),
            ("Invoice 2018, June 3, 2019", "2019-06-03"),
            ("Invoice 2018 June 3, 2019", "2019-06-03"),
            ("Room 12 June 3, 2019", "2019-06-03"),
            ("Order 4471 3 June 2019", "2019-06-03"),
            ("due 03JUN2019", "2019-06-03"),
            ("the third of June, that is the 3rd of June of 2019", "2019-06-03"),
            ("2019-Jun-03", "2019-06-03"),
            ("2019-06-03T10:00", "2019-06-03"),
            ("am 3. 6. 2019. 4 Gäste", "2019-06-03"),
            ("for 6/13/2019-7/13/2019", "2019-06-13"),
            ("1-3 June 2019", "2019-06-03"),
            ("le 1er août 2019", "2019-08-01"),
            ("a 3 de junio de 2019", "2019-06-03"),
            ("3 июня 2019 г.", "2019-06-03"),
            ("2019. június 3.", "2019-06-03"),
            ("2019년 6월 3일", "2019-06-03"),
            ("Section 1.2.2003", "none"),
            ("§ 10.2.2003 and clause 12-12-2003", "none"),
            ("Section 11-12-12-2003", "none"),
            ("release 7.1.2.2003", "none"),
            ("part 2003-05-04-17", "none"),
            ("Invoice 12, June 2019", "none"),
            ("on June 3, 4471 units", "none"),
            ("le marché 3 2019", "none"),
        ] {
            let found = first_date(text).map_or("none".into(), |date| date.to_string());
            assert_eq!(found, expected, "{text}");
        }
    }

    #[test]
    fn a_part_of_a_date_is_a_mention() {
        for (text, expected) in [
            ("on May 8th", vec![(None, Some(5), Some(8))]),
            ("in march", vec![(None, Some(3), None)]),
            ("they may march", vec![]),
            ("May 2023 or 2024", vec![(Some(2023), Some(5), None), (Some(2024), None, None)]),
            ("2023年5月", vec![(Some(2023), Some(5), None)]),
        ] {
            let found = mentions(text).into_iter().map(|it| (it.year, it.month, it.day));
            assert_eq!(Vec::from_iter(found), expected, "{text}");
        }
    }

    #[test]
    fn a_date_that_jiff_writes_is_read_back_whatever_surrounds_it() {
        let forms =
            ["%B %-d, %Y", "%-d %b %Y", "%-dth day of %B, %Y", "%F", "%d.%m.%Y", "%Y年%-m月%-d"];
        let before = ["", "Invoice 4471, ", "Total 12, ", "Section 1.2.2003: ", "自", "é ("];
        let after = ["", ".", ", 4471 units", " and 1 May 1999", "日", ")"];
        let mut rng = fastrand::Rng::with_seed(27);
        for _ in 0..3_000 {
            let date = jiff::civil::date(rng.i16(1900..2100), rng.i8(1..=12), rng.i8(1..=28));
            let [before, form, after] = [before, forms, after].map(|all| all[rng.usize(..6)]);
            let text = format!("{before}{}{after}", date.strftime(form));
            assert_eq!(first_date(&text), Some(date), "{text}");
        }
    }
}
