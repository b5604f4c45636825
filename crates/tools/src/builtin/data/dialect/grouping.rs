//! `GROUP BY`. SQLite gives a column that is neither grouped nor aggregated the value of any row.
//! That is right if all the group's rows agree, as a name does with its id, so such a column
//! becomes an aggregate that fails if they do not.

use sqlite3_parser::ast::{Expr, FunctionTail, Literal, Over, ResultColumn};

use super::{Result, Term, Translator, Use, unquoted, written};
use crate::builtin::data::stored::string;

const AGGREGATES: [&str; 14] = [
    "avg",
    "count",
    "group_concat",
    "json_group_array",
    "json_group_object",
    "jsonb_group_array",
    "jsonb_group_object",
    "max",
    "median",
    "min",
    "stddev",
    "string_agg",
    "sum",
    "total",
];

impl<'q> Translator<'q> {
    pub(super) fn group_keys(
        &mut self,
        keys: &'q [Expr<'q>],
        columns: &'q [ResultColumn<'q>],
    ) -> Result<Vec<String>> {
        let key = |mut key: &'q Expr<'q>| {
            if let Expr::Literal(Literal::Numeric(number)) = key {
                let before = columns.get(..number.parse().unwrap_or(0)).unwrap_or_default();
                let is_plain = before.iter().all(|it| matches!(it, ResultColumn::Expr(..)));
                match before.last() {
                    Some(ResultColumn::Expr(expression, _)) if is_plain => key = expression,
                    _ => return Ok((*number).to_owned()),
                }
            }
            let term = self.term(key)?;
            term.refuse_whole_division()?;
            self.record(&term, Use::Grouped);
            if let Some((depth, field)) =
                self.resolve(key).filter(|(depth, _)| depth + 1 == self.scopes.len())
            {
                self.scopes[depth].key_fields.push(field);
            }
            // A bare number would be taken for a position.
            Ok(if term.sql.parse::<i64>().is_ok() { "NULL".into() } else { term.sql })
        };
        keys.iter().map(key).collect()
    }

    /// `expression` as one value for its group, or none if that is for its parts to see to.
    pub(super) fn term_for_group(&mut self, expression: &'q Expr<'q>) -> Result<Option<Term>> {
        let is_wrapper = matches!(expression, Expr::Collate(..) | Expr::Parenthesized(_));
        if self.scope().group_keys.is_none() || is_wrapper || self.spans_rows(expression) {
            return Ok(None);
        }
        let references = self.scope().ungrouped_references;
        let term = self.for_each_row(|this| this.term(expression))?;
        let scope = self.scope();
        let is_key = scope.group_keys.iter().flatten().any(|key| *key == term.sql);
        let is_settled = is_key || scope.ungrouped_references == references;
        Ok(Some(if is_settled { term } else { guarded(&term, &written(expression)) }))
    }

    /// Does `work` on expressions that have a value for each row, as an aggregate's arguments do.
    pub(super) fn for_each_row<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let keys = self.scope().group_keys.take();
        let result = work(self);
        self.scope().group_keys = keys;
        result
    }

    /// Whether it has an aggregate or a window function, or the alias of one.
    fn spans_rows(&mut self, expression: &'q Expr<'q>) -> bool {
        let aliases = &self.scope().aliases;
        let is_alias = |name: &str| {
            aliases
                .iter()
                .any(|(it, meaning)| it.eq_ignore_ascii_case(name) && has_spanning_call(meaning))
        };
        let mut parts = parts([expression]);
        has_spanning_call(expression)
            || parts.any(|it| matches!(it, Expr::Id(name) if is_alias(&unquoted(name.0))))
    }
}

/// `term` as an aggregate that fails, and names it as `source`, if it has several values.
pub(super) fn guarded(term: &Term, source: &str) -> Term {
    term.with_sql(format!("_only({}, {})", term.sql, string(source)))
}

/// SQLite promises that the columns beside a lone `min` or `max` come from that very row.
pub(super) fn needs_guard(keys: &[String], aggregates: &[&Expr<'_>]) -> bool {
    match aggregates {
        [] => !keys.is_empty(),
        [first, others @ ..] => {
            let is_extreme = call(first).is_some_and(|(name, ..)| name == "min" || name == "max");
            !is_extreme || others.iter().any(|other| other != first)
        }
    }
}

/// The calls of aggregates in `expressions`, those of subqueries aside.
pub(super) fn aggregates<'q>(expressions: impl Iterator<Item = &'q Expr<'q>>) -> Vec<&'q Expr<'q>> {
    parts(expressions).filter(|part| is_aggregate(part)).collect()
}

pub(super) fn is_aggregate(expression: &Expr<'_>) -> bool {
    call(expression).is_some_and(|(name, arguments, tail)| {
        let is_scalar = arguments.len() > 1 && (name == "min" || name == "max");
        AGGREGATES.contains(&name.as_str()) && !is_scalar && over(tail).is_none()
    })
}

pub(super) fn has_spanning_call(expression: &Expr<'_>) -> bool {
    parts([expression])
        .any(|it| is_aggregate(it) || call(it).is_some_and(|(.., tail)| over(tail).is_some()))
}

type Tail<'a> = Option<&'a FunctionTail<'a>>;

/// A call's name in lower case, its arguments, and its `FILTER` and `OVER`.
pub(super) fn call<'a>(expression: &'a Expr<'a>) -> Option<(String, &'a [Expr<'a>], Tail<'a>)> {
    let (name, arguments, tail) = match expression {
        Expr::FunctionCall { name, args, filter_over, .. } => {
            (name, args.unwrap_or_default(), filter_over)
        }
        Expr::FunctionCallStar { name, filter_over } => (name, &[][..], filter_over),
        _ => return None,
    };
    Some((unquoted(name.0).to_lowercase(), arguments, tail.as_ref()))
}

fn over(tail: Tail<'_>) -> Option<&Over<'_>> {
    tail?.over_clause
}

/// The `expressions` and all those within them, but not within their subqueries.
fn parts<'a>(
    expressions: impl IntoIterator<Item = &'a Expr<'a>>,
) -> impl Iterator<Item = &'a Expr<'a>> {
    let mut pending = Vec::from_iter(expressions);
    std::iter::from_fn(move || {
        let expression = pending.pop()?;
        match expression {
            Expr::Between { lhs, start, end, .. } => pending.extend([*lhs, *start, *end]),
            Expr::Binary(lhs, _, rhs) | Expr::Like { lhs, rhs, .. } => pending.extend([*lhs, *rhs]),
            Expr::Case { base, when_then_pairs, else_expr } => {
                pending.extend(base.iter().chain(else_expr));
                pending.extend(when_then_pairs.iter().flat_map(|(when, then)| [when, then]));
            }
            Expr::Cast { expr: inner, .. }
            | Expr::Collate(inner, _)
            | Expr::InSelect { lhs: inner, .. }
            | Expr::InTable { lhs: inner, .. }
            | Expr::IsNull(inner)
            | Expr::NotNull(inner)
            | Expr::Unary(_, inner) => pending.push(inner),
            Expr::InList { lhs, rhs, .. } => {
                pending.extend(rhs.unwrap_or_default().iter().chain([*lhs]))
            }
            Expr::Parenthesized(inner) => pending.extend(inner),
            _ => {
                let Some((_, arguments, tail)) = call(expression) else { return Some(expression) };
                pending.extend(arguments);
                if let Some(Over::Window(window)) = over(tail) {
                    pending.extend(window.partition_by.unwrap_or_default());
                    pending.extend(window.order_by.unwrap_or_default().iter().map(|it| &it.expr));
                }
            }
        }
        Some(expression)
    })
}
