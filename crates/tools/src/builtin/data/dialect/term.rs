//! A translated expression, with what is known of its values.

use taskloom_formats::table::Kind;

use super::usage::ColumnId;

#[derive(Clone)]
pub(super) struct Term {
    /// Safe to use as an operand, without parentheses.
    pub sql: String,
    pub kind: Kind,
    /// The columns that its values may come from unchanged.
    pub sources: Vec<ColumnId>,
    /// Whether its values come from nothing else.
    pub is_column: bool,
    /// Its text, if it is a string.
    pub literal: Option<String>,
    /// The divisor, if it is built on a whole number divided by a constant, as in `age / 10`.
    pub divisor: Option<String>,
    /// Whether it is a number that `strftime` gives as text, such as `01` for January.
    pub is_date_part: bool,
}

impl Term {
    pub fn new(sql: impl Into<String>, kind: Kind) -> Self {
        let sql = sql.into();
        Self {
            sql,
            kind,
            sources: Vec::new(),
            is_column: false,
            literal: None,
            divisor: None,
            is_date_part: false,
        }
    }

    pub fn truth(sql: String) -> Self {
        Self::new(sql, Kind::Integer)
    }

    /// A term whose every value is that of one of `choices`.
    pub fn one_of(sql: String, choices: &[Self]) -> Self {
        let present = || choices.iter().filter(|it| !it.is_null());
        let kind = present().map(|it| it.kind).reduce(common_kind).unwrap_or(Kind::Any);
        let mut sources = Vec::from_iter(choices.iter().flat_map(|it| &it.sources).copied());
        sources.sort_unstable();
        sources.dedup();
        Self { sources, is_column: present().all(|it| it.is_column), ..Self::new(sql, kind) }
    }

    /// The same values under other SQL.
    pub fn with_sql(&self, sql: String) -> Self {
        Self { sql, ..self.clone() }
    }

    pub fn is_null(&self) -> bool {
        self.sql == "NULL"
    }

    pub fn is_number(&self) -> bool {
        is_number(self.kind)
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.kind, Kind::Integer | Kind::Boolean)
    }

    pub fn is_date(&self) -> bool {
        is_date(self.kind)
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Code | Kind::Json)
    }

    /// Fails if its author seems to count on a division dropping the remainder, as SQLite's does.
    pub fn refuse_whole_division(&self) -> super::Result<()> {
        self.divisor.as_ref().map_or(Ok(()), |n| {
            Err(format!(
                "it is unclear whether `/ {n}` should drop the remainder. Write floor(x / {n}) if \
                 so, and x / {n}.0 if not"
            ))
        })
    }
}

fn is_number(kind: Kind) -> bool {
    matches!(kind, Kind::Integer | Kind::Real | Kind::Boolean)
}

fn is_date(kind: Kind) -> bool {
    matches!(kind, Kind::Date | Kind::Timestamp | Kind::MixedDates)
}

fn common_kind(a: Kind, b: Kind) -> Kind {
    let either = |test: fn(Kind) -> bool| test(a) || test(b);
    let both = |test: fn(Kind) -> bool| test(a) && test(b);
    match (a, b) {
        _ if a == b => a,
        _ if either(|it| it == Kind::Any) => Kind::Any,
        _ if both(is_number) && either(|it| it == Kind::Real) => Kind::Real,
        _ if both(is_number) => Kind::Integer,
        _ if either(|it| is_number(it) || it == Kind::Mixed) => Kind::Mixed,
        (Kind::Date, Kind::Timestamp) | (Kind::Timestamp, Kind::Date) => Kind::Timestamp,
        _ if either(is_date) => Kind::MixedDates,
        _ if either(|it| it == Kind::Code) => Kind::Code,
        _ => Kind::Text,
    }
}

pub(super) fn list(terms: &[Term]) -> String {
    Vec::from_iter(terms.iter().map(|term| term.sql.as_str())).join(", ")
}
