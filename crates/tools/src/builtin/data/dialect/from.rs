//! The tables of a `FROM` clause, and the columns that they bring into scope.

use sqlite3_parser::ast::{As, FromClause, JoinConstraint, JoinOperator, JoinType, SelectTable};
use taskloom_formats::table::Kind;

use super::{Field, Result, Term, Translator, Use, term::list, unquoted, usage::ColumnId, written};
use crate::builtin::data::stored::quoted;

const JSON_COLUMNS: [&str; 8] = ["key", "value", "type", "atom", "id", "parent", "fullkey", "path"];

impl<'q> Translator<'q> {
    pub(super) fn sources(&mut self, from: &'q FromClause<'q>) -> Result<String> {
        let mut sql = from.select.map(|first| self.source(first)).transpose()?.unwrap_or_default();
        for join in from.joins.iter().flatten() {
            let left = self.scope().fields.len();
            sql += &format!(" {} {}", written(&join.operator), self.source(&join.table)?);
            let is_natural = matches!(join.operator, JoinOperator::TypedJoin(Some(it)) if it.contains(JoinType::NATURAL));
            let shared = match &join.constraint {
                Some(JoinConstraint::On(condition)) => {
                    sql += &format!(" ON {}", self.condition(condition)?);
                    Vec::new()
                }
                Some(using @ JoinConstraint::Using(names)) => {
                    sql += &format!(" {}", written(using));
                    names.iter().map(|name| unquoted(name.0)).collect()
                }
                None if is_natural => {
                    self.scope().fields[left..].iter().map(|it| it.name.clone()).collect()
                }
                None => Vec::new(),
            };
            shared.iter().try_for_each(|name| self.join_on(name, left))?;
        }
        Ok(sql)
    }

    /// Makes one of two columns called `name`, of which the second is at `right` or later.
    fn join_on(&mut self, name: &str, right: usize) -> Result<()> {
        let (left, right) = self.scope().fields.split_at_mut(right);
        let left = left.iter().find(|it| it.is_called(name));
        let right = right.iter_mut().find(|it| it.is_called(name));
        let Some((left, right)) = left.zip(right) else { return Ok(()) };
        right.is_joined = true;
        let (left, right) = (left.term.clone(), right.term.clone());
        self.record(&left, Use::Named);
        self.record(&right, Use::Named);
        // SQLite itself reads text as a number to compare it with a table's column of numbers.
        let converts = [&left, &right].iter().any(|it| it.is_column && it.is_number());
        let is_plain =
            self.equality(&left, "=", &right)? == format!("({} = {})", left.sql, right.sql);
        if !is_plain && !converts {
            return Err(format!(
                "the two columns `{name}` have different types. Join them with ON"
            ));
        }
        Ok(())
    }

    fn source(&mut self, source: &'q SelectTable<'q>) -> Result<String> {
        let (sql, name, alias, fields) = match source {
            SelectTable::Table(table, alias, _) => {
                let name = unquoted(table.name.0);
                (written(table), Some(name.clone()), alias, self.fields_of(&name))
            }
            SelectTable::TableCall(function, arguments, alias) => {
                let name = unquoted(function.name.0);
                let field = |name| Field::new(name, Term::new("", Kind::Any));
                let is_json = name.to_lowercase().starts_with("json");
                let fields = if is_json { JSON_COLUMNS.map(field).into() } else { Vec::new() };
                let arguments = list(&self.terms(arguments.unwrap_or_default())?);
                (format!("{function}({arguments})"), Some(name), alias, fields)
            }
            SelectTable::Select(select, alias) => {
                // It cannot see the tables beside it.
                let scope = self.scopes.pop();
                let relation = self.select(select);
                self.scopes.extend(scope);
                let relation = relation?;
                (format!("({})", relation.sql), None, alias, relation.fields)
            }
            SelectTable::Sub(from, alias) => {
                let sql = self.nested(|this| this.sources(from))?;
                return Ok(format!("({sql}) {}", alias.as_ref().map(written).unwrap_or_default()));
            }
        };
        let alias = alias.as_ref().map(|(As::As(name) | As::Elided(name))| unquoted(name.0));
        let table = alias.clone().or(name);
        let prefix = table.as_ref().map(|table| format!("{}.", quoted(table))).unwrap_or_default();
        let scope = self.scope();
        scope.has_unknown_fields |= fields.is_empty();
        scope.fields.extend(fields.into_iter().map(|Field { name, term, .. }| {
            let term = Term { sql: format!("{prefix}{}", quoted(&name)), ..term };
            Field { table: table.clone(), ..Field::new(name, term) }
        }));
        Ok(alias.map_or_else(|| sql.clone(), |alias| format!("{sql} AS {}", quoted(&alias))))
    }

    fn fields_of(&self, name: &str) -> Vec<Field> {
        if let Some((_, fields)) =
            self.common_tables.iter().rfind(|(it, _)| it.eq_ignore_ascii_case(name))
        {
            return fields.clone();
        }
        let Some(table) = self.tables.iter().position(|(it, _)| it.eq_ignore_ascii_case(name))
        else {
            return Vec::new();
        };
        let columns = self.tables[table].1.columns.iter().enumerate();
        Vec::from_iter(columns.map(|(column, it)| {
            let sources = vec![ColumnId { table, column }];
            Field::new(&it.name, Term { sources, is_column: true, ..Term::new("", it.kind) })
        }))
    }
}
