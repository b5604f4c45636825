//! Names, constants and operators.

use sqlite3_parser::ast::{Expr, Literal, Operator, Select, UnaryOperator};
use taskloom_formats::table::Kind;

use super::{LONGEST_SQL, Result, Term, Translator, Use, grouping, term::list, unquoted, written};
use crate::builtin::data::{functions::Moment, stored::quoted};

impl<'q> Translator<'q> {
    pub(super) fn term(&mut self, expression: &'q Expr<'q>) -> Result<Term> {
        let term = match self.term_for_group(expression)? {
            Some(term) => term,
            None => self.nested(|this| this.translate(expression))?,
        };
        if term.sql.len() > LONGEST_SQL {
            return Err("the query is too complex".into());
        }
        Ok(term)
    }

    pub(super) fn terms(&mut self, expressions: &'q [Expr<'q>]) -> Result<Vec<Term>> {
        expressions.iter().map(|expression| self.term(expression)).collect()
    }

    /// To SQLite, the text `yes` is as false as `no`.
    pub(super) fn condition(&mut self, expression: &'q Expr<'q>) -> Result<String> {
        let term = self.term(expression)?;
        Ok(self.number(&term)?.sql)
    }

    fn translate(&mut self, expression: &'q Expr<'q>) -> Result<Term> {
        match expression {
            Expr::Id(_) | Expr::Name(_) | Expr::Qualified(..) | Expr::DoublyQualified(..) => {
                self.name(expression)
            }
            Expr::Literal(literal) => Ok(self.literal(literal)),
            Expr::Binary(_, operator @ (Operator::And | Operator::Or), _) => {
                self.chain(expression, *operator)
            }
            Expr::Binary(left, operator, right) => {
                let (left, right) = (self.term(left)?, self.term(right)?);
                self.binary(&left, *operator, &right)
            }
            Expr::Unary(operator, operand) => self.unary(*operator, operand),
            Expr::Between { .. } | Expr::InList { .. } | Expr::InSelect { .. } => {
                self.membership(expression)
            }
            Expr::Case { base, when_then_pairs, else_expr } => {
                self.case(*base, when_then_pairs, *else_expr)
            }
            Expr::Cast { expr, type_name } => self.cast(expr, type_name.as_ref()),
            Expr::FunctionCall { .. } | Expr::FunctionCallStar { .. } => self.call(expression),
            Expr::Subquery(select) => self.subquery(select),
            Expr::Parenthesized(inner) if inner.len() == 1 => self.term(&inner[0]),
            _ => self.unchanged(expression),
        }
    }

    /// The expressions whose own meaning SQLite has right.
    fn unchanged(&mut self, expression: &'q Expr<'q>) -> Result<Term> {
        let negation = |not: &bool| if *not { "NOT " } else { "" };
        Ok(match expression {
            Expr::Collate(inner, collation) => {
                let term = self.term(inner)?;
                let sql = format!("({} COLLATE {})", term.sql, quoted(&unquoted(collation)));
                let kind = if term.kind == Kind::Any { Kind::Text } else { term.kind };
                Term { sources: term.sources, ..Term::new(sql, kind) }
            }
            Expr::Exists(select) => Term::truth(format!("(EXISTS ({}))", self.select(select)?.sql)),
            Expr::InTable { lhs, not, rhs, args } => {
                let arguments = args.map(|it| self.terms(it)).transpose()?;
                let arguments = arguments.map(|it| format!("({})", list(&it))).unwrap_or_default();
                Term::truth(format!(
                    "({} {}IN {rhs}{arguments})",
                    self.term(lhs)?.sql,
                    negation(not)
                ))
            }
            Expr::IsNull(inner) => Term::truth(format!("({} IS NULL)", self.term(inner)?.sql)),
            Expr::NotNull(inner) => Term::truth(format!("({} IS NOT NULL)", self.term(inner)?.sql)),
            Expr::Like { lhs, not, op, rhs, escape } => {
                let (text, pattern) = (self.term(lhs)?.sql, self.term(rhs)?.sql);
                let escape = escape.map(|it| self.term(it)).transpose()?;
                let escape = escape.map(|it| format!(" ESCAPE {}", it.sql)).unwrap_or_default();
                Term::truth(format!("({text} {}{} {pattern}{escape})", negation(not), written(op)))
            }
            Expr::Parenthesized(values) => row(format!("({})", list(&self.terms(values)?))),
            _ => Term::new(written(expression), Kind::Any),
        })
    }

    /// The positions of the scope and of the field that `expression` names, if it names one.
    pub(super) fn resolve(&self, expression: &Expr<'_>) -> Option<(usize, usize)> {
        let (table, name) = match expression {
            Expr::Id(name) => (None, unquoted(name.0)),
            Expr::Name(name) => (None, unquoted(name.0)),
            Expr::Qualified(table, name) | Expr::DoublyQualified(_, table, name) => {
                (Some(unquoted(table.0)), unquoted(name.0))
            }
            _ => return None,
        };
        self.scopes.iter().enumerate().rev().find_map(|(depth, scope)| {
            let is_meant = |field: &super::Field| {
                field.is_called(&name) && table.as_ref().is_none_or(|table| field.is_of(table))
            };
            Some((depth, scope.fields.iter().position(is_meant)?))
        })
    }

    fn name(&mut self, expression: &'q Expr<'q>) -> Result<Term> {
        let sql = written(expression);
        let field = self.resolve(expression);
        let is_own_column = field.is_some_and(|(depth, _)| depth + 1 == self.scopes.len());
        let scope = self.scope();
        let is_it = |(name, _): &&(String, _)| matches!(expression, Expr::Id(it) if unquoted(it.0).eq_ignore_ascii_case(name));
        // In `sum(n) AS n … HAVING n > 5`, SQLite would take the `n` of any row.
        if let Some(&(_, meaning)) = scope.aliases.iter().find(is_it)
            && (!is_own_column && !scope.has_unknown_fields
                || scope.group_keys.is_some() && grouping::has_spanning_call(meaning))
        {
            let aliases = std::mem::take(&mut scope.aliases);
            let term = self.term(meaning);
            self.scope().aliases = aliases;
            return term;
        }
        let Some((depth, field)) = field else {
            let is_truth = ["true", "false"].iter().any(|word| sql.eq_ignore_ascii_case(word));
            return Ok(Term::new(sql, if is_truth { Kind::Integer } else { Kind::Any }));
        };
        let scope = &mut self.scopes[depth];
        scope.ungrouped_references += usize::from(!scope.key_fields.contains(&field));
        let term = scope.fields[field].term.with_sql(sql);
        self.record(&term, Use::Named);
        Ok(term)
    }

    fn literal(&mut self, literal: &Literal<'_>) -> Term {
        let kind = match literal {
            Literal::Numeric(number) if number.parse::<i64>().is_ok() => Kind::Integer,
            Literal::Numeric(_) => Kind::Real,
            Literal::CurrentDate => Kind::Date,
            Literal::CurrentTimestamp => Kind::Timestamp,
            Literal::String(token) => {
                let text = unquoted(token);
                let kind = match Moment::parse(&text) {
                    _ if is_shaped_like_a_day(&text) => Kind::Date,
                    Some(_) => Kind::Timestamp,
                    None => Kind::Text,
                };
                self.usage.texts.push(text.clone());
                return Term { literal: Some(text), ..Term::new(*token, kind) };
            }
            _ => Kind::Any,
        };
        Term::new(written(literal), kind)
    }

    /// A run of `AND` or of `OR`, which may be longer than expressions may be deep.
    fn chain(&mut self, mut expression: &'q Expr<'q>, operator: Operator) -> Result<Term> {
        let mut conditions = Vec::new();
        while let Expr::Binary(left, next, right) = expression
            && *next == operator
        {
            conditions.push(*right);
            expression = left;
        }
        conditions.push(expression);
        let conditions = conditions.into_iter().rev().map(|it| self.condition(it));
        let conditions = conditions.collect::<Result<Vec<_>>>()?;
        Ok(Term::truth(format!("({})", conditions.join(&format!(" {} ", written(&operator))))))
    }

    fn unary(&mut self, operator: UnaryOperator, operand: &'q Expr<'q>) -> Result<Term> {
        let term = self.term(operand)?;
        if operator == UnaryOperator::Positive {
            return Ok(term);
        }
        let number = self.number(&term)?;
        let kind = if operator == UnaryOperator::Negative && !number.is_whole() {
            Kind::Real
        } else {
            Kind::Integer
        };
        Ok(Term::new(format!("({} {})", written(&operator), number.sql), kind))
    }

    fn binary(&mut self, left: &Term, operator: Operator, right: &Term) -> Result<Term> {
        use Operator::*;
        let sign = written(&operator);
        let plain = |left: &Term, right: &Term| format!("({} {sign} {})", left.sql, right.sql);
        Ok(match operator {
            Equals | NotEquals | Is | IsNot => Term::truth(self.equality(left, &sign, right)?),
            Less | LessEquals | Greater | GreaterEquals => {
                Term::truth(self.ordering(left, &sign, right)?)
            }
            Add | Subtract | Multiply | Divide | Modulus => {
                self.arithmetic(left, operator, right)?
            }
            Concat => {
                [left, right].into_iter().try_for_each(Term::refuse_whole_division)?;
                Term::new(plain(left, right), Kind::Text)
            }
            ArrowRight | ArrowRightShift => Term::new(plain(left, right), Kind::Any),
            _ => Term::new(plain(&self.number(left)?, &self.number(right)?), Kind::Integer),
        })
    }

    fn arithmetic(&mut self, left: &Term, operator: Operator, right: &Term) -> Result<Term> {
        use Operator::*;
        self.require_settled(left)?;
        self.require_settled(right)?;
        if operator == Multiply {
            let undoes = |(a, b): &(&Term, &Term)| a.divisor.as_ref() == Some(&b.sql);
            let pair = [(left, right), (right, left)].into_iter().find(undoes);
            pair.map_or(Ok(()), |(quotient, _)| quotient.refuse_whole_division())?;
        }
        let is_whole = |term: &Term| term.is_whole() || term.kind == Kind::Code;
        let may_be_date =
            |term: &Term| term.is_date() || matches!(term.kind, Kind::Any | Kind::Text);
        let kind = match operator {
            Divide => Kind::Real,
            _ if is_whole(left) && is_whole(right) => Kind::Integer,
            Subtract if may_be_date(right) => Kind::Real,
            Add | Subtract if left.is_date() => left.kind,
            Add if right.is_date() => right.kind,
            Add | Subtract if may_be_date(left) || may_be_date(right) => Kind::Any,
            _ => Kind::Real,
        };
        let sql = match operator {
            Add | Subtract | Multiply if left.is_whole() && right.is_whole() => {
                format!("({} {} {})", left.sql, written(&operator), right.sql)
            }
            Add => format!("_add({}, {})", left.sql, right.sql),
            Subtract => format!("_subtract({}, {})", left.sql, right.sql),
            Multiply => format!("_multiply({}, {})", left.sql, right.sql),
            Divide => format!("_divide({}, {})", left.sql, right.sql),
            _ => format!("mod({}, {})", left.sql, right.sql),
        };
        let divisor = match operator {
            Divide if is_whole(left) && right.sql.parse::<u64>().is_ok() => Some(right.sql.clone()),
            Add | Subtract => left.divisor.clone().or(right.divisor.clone()),
            _ => None,
        };
        Ok(Term { divisor, ..Term::new(sql, kind) })
    }

    /// `term` where a number is wanted. Text that spells one is that number, and other text fails.
    pub(super) fn number(&self, term: &Term) -> Result<Term> {
        self.require_settled(term)?;
        if term.is_number() || term.is_null() {
            return Ok(term.clone());
        }
        Ok(Term::new(format!("_number({})", term.sql), Kind::Real))
    }

    fn case(
        &mut self,
        base: Option<&'q Expr<'q>>,
        branches: &'q [(Expr<'q>, Expr<'q>)],
        otherwise: Option<&'q Expr<'q>>,
    ) -> Result<Term> {
        let base = base.map(|base| self.term(base)).transpose()?;
        let mut sql = "CASE".to_owned();
        let mut results = Vec::new();
        for (when, then) in branches {
            let condition = match &base {
                Some(base) => {
                    let value = self.term(when)?;
                    self.equality(base, "=", &value)?
                }
                None => self.condition(when)?,
            };
            let result = self.term(then)?;
            sql += &format!(" WHEN {condition} THEN {}", result.sql);
            results.push(result);
        }
        if let Some(otherwise) = otherwise {
            let result = self.term(otherwise)?;
            sql += &format!(" ELSE {}", result.sql);
            results.push(result);
        }
        Ok(Term::one_of(sql + " END", &results))
    }

    /// Of several rows, SQLite would take the first.
    fn subquery(&mut self, select: &'q Select<'q>) -> Result<Term> {
        let relation = self.select(select)?;
        let sql = format!("({})", relation.sql);
        Ok(match relation.fields.as_slice() {
            [] => Term::new(sql, Kind::Any),
            [field] if relation.is_one_row => Term::one_of(sql, std::slice::from_ref(&field.term)),
            [field] => {
                let sql =
                    format!("(WITH _rows(value) AS {sql} SELECT _only(value, NULL) FROM _rows)");
                Term::one_of(sql, std::slice::from_ref(&field.term))
            }
            _ => row(sql),
        })
    }
}

/// Several values, as in `(a, b) = (1, 2)`. Like JSON, they are compared as they are.
fn row(sql: String) -> Term {
    Term::new(sql, Kind::Json)
}

/// Also true of `2024-02-31`, with which people mean the end of a month.
fn is_shaped_like_a_day(text: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| {
        if at == 4 || at == 7 { byte == b'-' } else { byte.is_ascii_digit() }
    };
    text.len() == 10 && text.bytes().enumerate().all(fits)
}
