//! Calls of functions, their windows, and `CAST`.

use sqlite3_parser::ast::{
    Distinctness, Expr, FunctionCallOrder, FunctionTail, Over, SortedColumn, Type, TypeSize, Window,
};
use taskloom_formats::table::Kind;

use super::{
    Result, Term, Translator, Use, grouping, select::order_by, term::list, unquoted, written,
};
use crate::builtin::data::functions::NUMERIC_ORDER;

impl<'q> Translator<'q> {
    pub(super) fn call(&mut self, expression: &'q Expr<'q>) -> Result<Term> {
        match grouping::is_aggregate(expression) {
            true => self.for_each_row(|this| this.translate_call(expression)),
            false => self.translate_call(expression),
        }
    }

    fn translate_call(&mut self, expression: &'q Expr<'q>) -> Result<Term> {
        let Some((name, arguments, tail)) = grouping::call(expression) else {
            return self.term(expression);
        };
        let mut arguments = self.terms(arguments)?;
        if let "date" | "time" | "datetime" | "julianday" | "unixepoch" | "strftime" = name.as_str()
        {
            return self.date_call(&name, arguments);
        }
        let (start, order) = match expression {
            Expr::FunctionCall { distinctness, order_by, .. } => {
                let is_distinct = *distinctness == Some(Distinctness::Distinct);
                if is_distinct {
                    arguments.iter().try_for_each(Term::refuse_whole_division)?;
                    arguments.iter().for_each(|argument| self.record(argument, Use::Grouped));
                }
                let order = match order_by {
                    Some(FunctionCallOrder::SortList(order)) => self.sort_keys(order)?,
                    _ => String::new(),
                };
                (if is_distinct { "DISTINCT " } else { "" }, order)
            }
            _ => ("*", String::new()),
        };
        let result = self.check_arguments(&name, &mut arguments)?;
        let tail = tail.map(|tail| self.tail(tail)).transpose()?.unwrap_or_default();
        Ok(result.with_sql(format!("{name}({start}{}{order}){tail}", list(&arguments))))
    }

    /// Makes the arguments what the function `name` needs, and gives what is known of its result.
    fn check_arguments(&mut self, name: &str, arguments: &mut [Term]) -> Result<Term> {
        let one_of = |choices: &[Term]| Term::one_of(String::new(), choices);
        let kind = match name {
            "sum" | "total" | "avg" | "median" | "stddev" | "abs" | "sign" | "round" | "floor"
            | "ceil" | "ceiling" | "mod" | "sqrt" | "pow" | "power" | "exp" | "ln" | "log10" => {
                for argument in &mut *arguments {
                    if let "sum" | "total" = name {
                        self.record(argument, Use::Summed);
                    }
                    *argument = self.number(argument)?;
                }
                let keeps_whole =
                    matches!(name, "sum" | "abs") && arguments.iter().all(Term::is_whole);
                if keeps_whole { Kind::Integer } else { Kind::Real }
            }
            "min" | "max" => {
                let kind = one_of(arguments).kind;
                for argument in &mut *arguments {
                    *argument = self.rankable(argument, kind)?;
                }
                return Ok(Term { is_column: false, ..one_of(arguments) });
            }
            "coalesce" | "ifnull" => return Ok(one_of(arguments)),
            "iif" | "if" if arguments.len() <= 3 => {
                let Some((condition, choices)) = arguments.split_first_mut() else {
                    return Ok(one_of(&[]));
                };
                *condition = self.number(condition)?;
                return Ok(one_of(choices));
            }
            "lag" | "lead" => {
                return Ok(one_of(&Vec::from_iter(arguments.iter().step_by(2).cloned())));
            }
            "nullif" | "first_value" | "last_value" | "nth_value" => {
                return Ok(one_of(arguments.get(..1).unwrap_or_default()));
            }
            "trim" if arguments.len() == 1 && !arguments[0].is_number() => {
                return Ok(Term { is_column: false, ..one_of(arguments) });
            }
            "count" | "length" | "instr" | "row_number" | "rank" | "dense_rank" | "ntile"
            | "json_array_length" => Kind::Integer,
            "percent_rank" | "cume_dist" => Kind::Real,
            // They are how numbers are taken out of text.
            "replace" | "regexp_extract" | "substr" | "substring" => Kind::Code,
            "lower" | "upper" | "trim" | "ltrim" | "rtrim" | "typeof" | "printf" | "format"
            | "concat" | "concat_ws" | "group_concat" | "string_agg" => Kind::Text,
            "find_date" => Kind::Date,
            _ => Kind::Any,
        };
        Ok(Term::new("", kind))
    }

    /// `term` as one of several of this `kind` of which the least or the greatest is wanted.
    fn rankable(&self, term: &Term, kind: Kind) -> Result<Term> {
        self.require_settled(term)?;
        Ok(match kind {
            Kind::Mixed => self.number(term)?,
            Kind::MixedDates => Term::new(format!("_date({})", term.sql), Kind::Timestamp),
            Kind::Code => term.with_sql(format!("{} COLLATE {NUMERIC_ORDER}", term.sql)),
            _ => term.clone(),
        })
    }

    /// SQLite gives NULL for what it cannot read as a date, and takes 2024 for a day in 4707 BC.
    fn date_call(&self, name: &str, mut arguments: Vec<Term>) -> Result<Term> {
        arguments.iter().try_for_each(|argument| self.require_settled(argument))?;
        let format = arguments.first().and_then(|format| format.literal.as_deref());
        let kind = match (name, format) {
            ("date", _) | ("strftime", Some("%Y-%m-%d" | "%F")) => Kind::Date,
            ("datetime", _) => Kind::Timestamp,
            ("julianday", _) => Kind::Real,
            ("unixepoch", _) => Kind::Integer,
            ("strftime", Some(format)) if format.len() == 2 => Kind::Code,
            _ => Kind::Text,
        };
        let at = usize::from(name == "strftime");
        let mentions = |term: &Term, words: &[&str]| {
            words.iter().any(|it| term.sql.to_lowercase().contains(it))
        };
        let has_epoch =
            arguments.get(at + 1).is_some_and(|it| mentions(it, &["unixepoch", "auto"]));
        if let Some(moment) = arguments.get_mut(at).filter(|it| !it.is_date() && !has_epoch) {
            moment.sql = format!("_not_a_year({})", moment.sql);
        }
        let given = list(&arguments);
        // A month after 31 January is the end of February, where SQLite would say 2 March.
        if !arguments.iter().any(|it| mentions(it, &["'ceiling'", "'floor'"])) {
            let modifiers = arguments.iter_mut().skip(at + 1);
            let shifts = modifiers
                .filter(|it| mentions(it, &["month", "year"]) && !mentions(it, &["start of"]));
            shifts.for_each(|modifier| modifier.sql += ", 'floor'");
        }
        let sql = format!("coalesce({name}({}), _no_date({given}))", list(&arguments));
        Ok(Term { is_date_part: kind == Kind::Code, ..Term::new(sql, kind) })
    }

    /// SQLite makes 1 of `1,200`, 0 of `tbd`, and a number of any type that it does not know.
    pub(super) fn cast(&mut self, value: &'q Expr<'q>, target: Option<&Type<'_>>) -> Result<Term> {
        let value = self.term(value)?;
        let name = target.map(|it| unquoted(it.name).to_uppercase()).unwrap_or_default();
        let is = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if is(&["CHAR", "TEXT", "CLOB", "STRING"]) {
            let kind = if value.is_date() { value.kind } else { Kind::Text };
            return Ok(Term::new(format!("CAST({} AS TEXT)", value.sql), kind));
        } else if is(&["TIMESTAMP", "DATETIME"]) {
            return self.date_call("datetime", vec![value]);
        } else if name == "DATE" || name == "TIME" {
            return self.date_call(&name.to_lowercase(), vec![value]);
        } else if name == "BLOB" {
            return Ok(Term::new(format!("CAST({} AS BLOB)", value.sql), Kind::Any));
        }
        let number = self.number(&value)?.sql;
        Ok(match target.and_then(|it| it.size.as_ref()) {
            _ if is(&["INT", "SIGNED"]) => {
                Term::new(format!("CAST({number} AS INTEGER)"), Kind::Integer)
            }
            _ if is(&["BOOL"]) => Term::new(format!("({number} <> 0)"), Kind::Boolean),
            Some(TypeSize::TypeSize(_, places)) => {
                Term::new(format!("round({number}, {places})"), Kind::Real)
            }
            _ if is(&["REAL", "FLOA", "DOUB"]) => {
                Term::new(format!("CAST({number} AS REAL)"), Kind::Real)
            }
            _ if is(&["NUM", "DEC"]) => Term::new(number, Kind::Real),
            _ => return Err(format!("CAST knows no type {name}. Use INTEGER, REAL, TEXT or DATE")),
        })
    }

    fn tail(&mut self, tail: &'q FunctionTail<'q>) -> Result<String> {
        let mut sql = String::new();
        if let Some(condition) = tail.filter_clause {
            sql += &format!(" FILTER (WHERE {})", self.condition(condition)?);
        }
        match tail.over_clause {
            Some(Over::Window(window)) => sql += &format!(" OVER {}", self.window(window)?),
            Some(Over::Name(name)) => sql += &format!(" OVER {name}"),
            None => {}
        }
        Ok(sql)
    }

    pub(super) fn window(&mut self, window: &'q Window<'q>) -> Result<String> {
        let mut sql = window.base.as_ref().map(written).unwrap_or_default();
        if let Some(keys) = window.partition_by {
            let keys = self.terms(keys)?;
            keys.iter().try_for_each(Term::refuse_whole_division)?;
            keys.iter().for_each(|key| self.record(key, Use::Grouped));
            sql += &format!(" PARTITION BY {}", list(&keys));
        }
        sql += &self.sort_keys(window.order_by.unwrap_or_default())?;
        let frame = window.frame_clause.as_ref().map(written).unwrap_or_default();
        Ok(format!("({sql} {frame})"))
    }

    /// The order of a window or of an aggregate, in which text among numbers has no place.
    fn sort_keys(&mut self, order: &'q [SortedColumn<'q>]) -> Result<String> {
        let key = |sorted: &'q SortedColumn<'q>| {
            let term = self.term(&sorted.expr)?;
            let term =
                if term.kind == Kind::Code { term } else { self.rankable(&term, term.kind)? };
            self.sort_key(&term, sorted)
        };
        Ok(order_by(&order.iter().map(key).collect::<Result<Vec<_>>>()?))
    }
}
