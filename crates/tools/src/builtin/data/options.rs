//! The arguments that say how to read files that do not say it themselves.

use taskloom_formats::{
    documents,
    table::{Mark, Order, ReadOptions, Totals},
};

/// As a caller wrote them.
pub(super) struct Options<'a> {
    pub encoding: &'a Option<String>,
    pub decimal: &'a Option<String>,
    pub dates: &'a Option<String>,
    pub totals: &'a Option<String>,
    pub header: Option<u32>,
}

impl Options<'_> {
    pub fn parse(self) -> Result<ReadOptions, String> {
        let orders = [("dmy", Order::DayFirst), ("mdy", Order::MonthFirst)];
        Ok(ReadOptions {
            encoding: given(self.encoding).map(documents::encoding_named).transpose()?,
            decimal: choice("decimal", self.decimal, [(".", Mark::Point), (",", Mark::Comma)])?,
            dates: choice("dates", self.dates, orders)?,
            totals: choice(
                "totals",
                self.totals,
                [("skip", Totals::Skip), ("keep", Totals::Keep)],
            )?,
            // Models send 0 for a number that they mean to leave out.
            header: self.header.filter(|line| *line > 0),
        })
    }
}

/// Models send an empty string for an argument that they mean to leave out.
pub(super) fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.trim().is_empty())
}

fn choice<T: Copy>(
    name: &str,
    argument: &Option<String>,
    choices: [(&str, T); 2],
) -> Result<Option<T>, String> {
    let Some(word) = given(argument) else { return Ok(None) };
    let chosen = choices.iter().find(|(it, _)| it.eq_ignore_ascii_case(word.trim()));
    let [(one, _), (other, _)] = choices;
    chosen
        .map(|(_, value)| Some(*value))
        .ok_or_else(|| format!("`{name}` is \"{one}\" or \"{other}\"."))
}
