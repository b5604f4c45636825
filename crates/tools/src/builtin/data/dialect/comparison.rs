//! Comparisons. To SQLite any text is greater than any number, and a date is just text.

use sqlite3_parser::ast::{Expr, Select};
use taskloom_formats::table::Kind;

use super::{Result, Sought, Term, Translator, term::list};

/// Two terms, made ready to be tested for equality.
struct Pair {
    left: Term,
    right: Term,
    /// Whether only their values can show how to compare them.
    needs_check: bool,
}

impl<'q> Translator<'q> {
    /// `sign` is `=`, `<>`, `IS` or `IS NOT`.
    pub(super) fn equality(&mut self, left: &Term, sign: &str, right: &Term) -> Result<String> {
        // A blank cell is NULL.
        let is_blank = |term: &Term| term.literal.as_deref() == Some("");
        if let Some((term, _)) = [(left, right), (right, left)].iter().find(|(_, it)| is_blank(it))
        {
            return Ok(format!("(coalesce({}, '') {sign} '')", term.sql));
        }
        let Pair { left, right, needs_check } =
            self.pair(left, right, matches!(sign, "=" | "IS"))?;
        Ok(compared(&left, sign, &right, needs_check && !sign.starts_with("IS")))
    }

    /// `sign` is `<`, `<=`, `>` or `>=`.
    pub(super) fn ordering(&mut self, left: &Term, sign: &str, right: &Term) -> Result<String> {
        self.require_settled(left)?;
        self.require_settled(right)?;
        refuse_date_with_number(left, right)?;
        let is_plain = left.is_number() && right.is_number()
            || left.kind == right.kind && matches!(left.kind, Kind::Date | Kind::Text | Kind::Json);
        Ok(compared(left, sign, right, !is_plain))
    }

    /// `is_wanted` says whether the test is for the rows where they are equal.
    fn pair(&mut self, left: &Term, right: &Term, is_wanted: bool) -> Result<Pair> {
        for (term, other) in [(left, right), (right, left)] {
            if let (true, &[column], Some(text)) =
                (term.is_column, &term.sources[..], &other.literal)
            {
                self.usage.sought.push(Sought { column, text: text.clone(), is_wanted });
            }
        }
        refuse_date_with_number(left, right)?;
        let needs_check = needs_check(left, right) || needs_check(right, left);
        Ok(Pair {
            left: self.equatable(left, right)?,
            right: self.equatable(right, left)?,
            needs_check,
        })
    }

    /// `term` as it is to be tested against `other`.
    fn equatable(&self, term: &Term, other: &Term) -> Result<Term> {
        if other.is_whole() && other.sql != "0" {
            term.refuse_whole_division()?;
        }
        if other.is_number() || other.is_date() {
            self.require_settled(term)?;
        }
        let truth = term.literal.as_ref().and_then(|text| text.to_lowercase().parse::<bool>().ok());
        Ok(match truth {
            Some(truth) if other.kind == Kind::Boolean => Term::truth(u8::from(truth).to_string()),
            _ if other.is_number()
                && (term.is_text() || term.kind == Kind::Any)
                && !term.is_null() =>
            {
                Term::new(format!("_number_or_text({})", term.sql), Kind::Mixed)
            }
            _ => term.clone(),
        })
    }

    /// `BETWEEN` and `IN`.
    pub(super) fn membership(&mut self, expression: &'q Expr<'q>) -> Result<Term> {
        let (sql, is_negated) = match expression {
            Expr::Between { lhs, not, start, end } => {
                let (value, start, end) = (self.term(lhs)?, self.term(start)?, self.term(end)?);
                let from = self.ordering(&value, ">=", &start)?;
                (format!("({from} AND {})", self.ordering(&value, "<=", &end)?), *not)
            }
            Expr::InList { lhs, not, rhs } => {
                (self.in_list(lhs, rhs.unwrap_or_default(), *not)?, *not)
            }
            Expr::InSelect { lhs, not, rhs } => (self.in_select(lhs, rhs, *not)?, *not),
            _ => return self.term(expression),
        };
        Ok(Term::truth(if is_negated { format!("(NOT {sql})") } else { sql }))
    }

    fn in_list(
        &mut self,
        value: &'q Expr<'q>,
        options: &'q [Expr<'q>],
        is_negated: bool,
    ) -> Result<String> {
        let value = self.term(value)?;
        let options = self.terms(options)?;
        let pairs = options
            .iter()
            .map(|it| self.pair(&value, it, !is_negated))
            .collect::<Result<Vec<_>>>()?;
        let left = pairs.first().map_or(&value, |pair| &pair.left);
        if pairs.iter().all(|pair| pair.left.sql == left.sql && !pair.needs_check) {
            let options = Vec::from_iter(pairs.iter().map(|pair| pair.right.clone()));
            return Ok(format!("({} IN ({}))", left.sql, list(&options)));
        }
        let tests = pairs.iter().map(|it| compared(&it.left, "=", &it.right, it.needs_check));
        Ok(format!("({})", Vec::from_iter(tests).join(" OR ")))
    }

    fn in_select(
        &mut self,
        value: &'q Expr<'q>,
        select: &'q Select<'q>,
        is_negated: bool,
    ) -> Result<String> {
        let value = self.term(value)?;
        let relation = self.select(select)?;
        let [field] = relation.fields.as_slice() else {
            return Ok(format!("({} IN ({}))", value.sql, relation.sql));
        };
        let Pair { left, right, needs_check } =
            self.pair(&value, &field.term.with_sql("value".into()), !is_negated)?;
        if needs_check && left.kind != right.kind && left.is_date() && right.is_date() {
            return Err(
                "IN compares days with times of day. Write date(...) around the times".into()
            );
        }
        let option = if is_negated { format!("_not_null({})", right.sql) } else { right.sql };
        let options = match option.as_str() {
            "value" => relation.sql,
            _ => format!("WITH _rows(value) AS ({}) SELECT {option} FROM _rows", relation.sql),
        };
        Ok(format!("({} IN ({options}))", left.sql))
    }
}

fn compared(left: &Term, sign: &str, right: &Term, needs_check: bool) -> String {
    match needs_check {
        true => format!("_compare({}, '{sign}', {})", left.sql, right.sql),
        false => format!("({} {sign} {})", left.sql, right.sql),
    }
}

/// Whether the date, or part of one, in `term` could be the same as `other`, or meant to be, and be spelt otherwise.
fn needs_check(term: &Term, other: &Term) -> bool {
    let is_numeric = |text: &String| text.contains(|c: char| c.is_ascii_digit());
    match (term.kind, other.kind) {
        (Kind::Code, Kind::Text) => term.is_date_part && other.literal.is_some(),
        (Kind::Timestamp, Kind::Date) => true,
        (Kind::Timestamp, Kind::Timestamp) => other.literal.is_some(),
        (Kind::Date | Kind::Timestamp, Kind::Text) => {
            term.literal.is_none() && other.literal.as_ref().is_some_and(is_numeric)
        }
        _ => false,
    }
}

fn refuse_date_with_number(left: &Term, right: &Term) -> Result<()> {
    if left.is_date() && right.is_number() || left.is_number() && right.is_date() {
        return Err(
            "a date is compared with a number. Write a date in quotes, as '2024-01-31', and \
                    take a year with strftime('%Y', ...)"
                .into(),
        );
    }
    Ok(())
}
