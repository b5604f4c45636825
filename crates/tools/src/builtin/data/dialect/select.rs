//! A query and its clauses.

use sqlite3_parser::ast::{
    As, CommonTableExpr, Distinctness, Expr, Literal, Materialized, NullsOrder, OneSelect,
    ResultColumn, Select, SortOrder, SortedColumn,
};
use taskloom_formats::table::Kind;

use super::{
    DEEPEST_SUBQUERY, Field, Relation, Result, Scope, Term, Translator, Use, grouping, term::list,
    unquoted, written,
};
use crate::builtin::data::{functions::NUMERIC_ORDER, stored::quoted};

impl<'q> Translator<'q> {
    pub(super) fn select(&mut self, select: &'q Select<'q>) -> Result<Relation> {
        self.select_as(select, None)
    }

    /// `owner` is the common table that `select` defines, and so may name.
    fn select_as(
        &mut self,
        select: &'q Select<'q>,
        owner: Option<&CommonTableExpr<'_>>,
    ) -> Result<Relation> {
        if self.query_depth == DEEPEST_SUBQUERY {
            return Err(format!("its subqueries are nested more than {DEEPEST_SUBQUERY} deep"));
        }
        self.query_depth += 1;
        let known = self.common_tables.len();
        let definitions = select.with.iter().flat_map(|with| with.ctes);
        let definitions = definitions.map(|it| self.define(it)).collect::<Result<Vec<_>>>()?;
        let compounds = select.body.compounds.as_deref().unwrap_or_default();
        let order = select.order_by.unwrap_or_default();
        let own_order = if compounds.is_empty() { order } else { &[] };
        let mut relation = self.scoped(|this| this.core(&select.body.select, own_order))?;
        self.common_tables.extend(owner.map(|owner| common_table(owner, relation.fields.clone())));
        for compound in compounds {
            let next = self.scoped(|this| this.core(&compound.select, &[]))?;
            relation.sql += &format!(" {} {}", compound.operator, next.sql);
            relation.is_one_row = false;
            relation.fields.truncate(next.fields.len());
            for (field, other) in relation.fields.iter_mut().zip(next.fields) {
                let is_null = field.term.is_null() && other.term.is_null();
                let sql = if is_null { "NULL".into() } else { String::new() };
                field.term = Term::one_of(sql, &[field.term.clone(), other.term]);
            }
        }
        if !compounds.is_empty() {
            relation.sql += &self.order_of_compound(order, &relation.fields)?;
        }
        if let Some(limit) = select.limit {
            let parts = [(" LIMIT", Some(&limit.expr)), (" OFFSET", limit.offset.as_ref())];
            for (word, count) in parts {
                let Some(count) = count else { continue };
                let count = self.scoped(|this| this.term(count))?;
                relation.sql += &format!("{word} CAST({} AS INTEGER)", count.sql);
            }
        }
        if !definitions.is_empty() {
            relation.sql = format!("WITH RECURSIVE {} {}", definitions.join(", "), relation.sql);
        }
        relation.is_one_row |= select.limit.is_some() || !order.is_empty();
        self.common_tables.truncate(known);
        self.query_depth -= 1;
        Ok(relation)
    }

    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(Scope::default());
        let result = work(self);
        self.scopes.pop();
        result
    }

    fn define(&mut self, table: &'q CommonTableExpr<'q>) -> Result<String> {
        let Relation { sql, fields, .. } = self.select_as(table.select, Some(table))?;
        self.common_tables.push(common_table(table, fields));
        let names =
            |columns: &[_]| format!("({})", Vec::from_iter(columns.iter().map(written)).join(", "));
        let how = match table.materialized {
            Materialized::Any => "",
            Materialized::Yes => "MATERIALIZED ",
            Materialized::No => "NOT MATERIALIZED ",
        };
        Ok(format!(
            "{}{} AS {how}({sql})",
            table.tbl_name,
            table.columns.map(names).unwrap_or_default()
        ))
    }

    /// One `SELECT` or `VALUES`, sorted by `order`.
    fn core(&mut self, core: &'q OneSelect<'q>, order: &'q [SortedColumn<'q>]) -> Result<Relation> {
        let OneSelect::Select {
            distinctness,
            columns,
            from,
            where_clause,
            group_by,
            having,
            window_clause,
        } = core
        else {
            return self.values(core);
        };
        let is_distinct = *distinctness == Some(Distinctness::Distinct);
        let aliases = Vec::from_iter(columns.iter().filter_map(alias));
        let mut clauses = match from {
            Some(from) => format!(" FROM {}", self.sources(from)?),
            None => String::new(),
        };
        self.scope().aliases.clone_from(&aliases);
        if let Some(condition) = where_clause {
            clauses += &format!(" WHERE {}", self.condition(condition)?);
        }
        let keys = self.group_keys(group_by.unwrap_or_default(), columns)?;
        if !keys.is_empty() {
            clauses += &format!(" GROUP BY {}", keys.join(", "));
        }
        let selected = columns.iter().filter_map(|column| match column {
            ResultColumn::Expr(expression, _) => Some(expression),
            _ => None,
        });
        let aggregates =
            grouping::aggregates(selected.chain(*having).chain(order.iter().map(|it| &it.expr)));
        let is_one_row = keys.is_empty() && (from.is_none() || !aggregates.is_empty());
        if grouping::needs_guard(&keys, &aggregates) {
            self.scope().group_keys = Some(keys);
        }
        self.scope().aliases.clear();
        let (selection, fields) = self.selection(columns)?;
        self.scope().aliases = aliases;
        if is_distinct {
            fields.iter().try_for_each(|field| field.term.refuse_whole_division())?;
        }
        // The final result shows each spelling for what it is.
        if is_distinct && self.query_depth > 1 {
            fields.iter().for_each(|field| self.record(&field.term, Use::Grouped));
        }
        if let Some(condition) = having {
            clauses += &format!(" HAVING {}", self.condition(condition)?);
        }
        for (position, window) in window_clause.unwrap_or_default().iter().enumerate() {
            let start = if position == 0 { " WINDOW" } else { "," };
            clauses += &format!("{start} {} AS {}", window.name, self.window(&window.window)?);
        }
        clauses += &self.order(order, &fields)?;
        let distinct = if is_distinct { "DISTINCT " } else { "" };
        Ok(Relation { sql: format!("SELECT {distinct}{selection}{clauses}"), fields, is_one_row })
    }

    fn values(&mut self, core: &'q OneSelect<'q>) -> Result<Relation> {
        let rows = if let OneSelect::Values(rows) = core { rows.as_slice() } else { &[] };
        let rows = rows.iter().map(|row| self.terms(row)).collect::<Result<Vec<_>>>()?;
        let field = |column: usize| {
            let values = Vec::from_iter(rows.iter().filter_map(|row| row.get(column).cloned()));
            Field::new(format!("column{}", column + 1), Term::one_of(String::new(), &values))
        };
        let fields = (0..rows.first().map_or(0, Vec::len)).map(field).collect();
        let sql = Vec::from_iter(rows.iter().map(|row| format!("({})", list(row)))).join(", ");
        Ok(Relation { sql: format!("VALUES {sql}"), fields, is_one_row: rows.len() == 1 })
    }

    /// What stands between `SELECT` and `FROM`, and the columns that it gives.
    fn selection(&mut self, columns: &'q [ResultColumn<'q>]) -> Result<(String, Vec<Field>)> {
        let named = |field: &Field| format!("{} AS {}", field.term.sql, quoted(&field.name));
        let mut parts = Vec::new();
        let mut fields = Vec::new();
        let mut is_known = true;
        for column in columns {
            if let ResultColumn::Expr(expression, _) = column {
                let term = self.term(expression)?;
                self.record(&term, Use::Selected);
                let name = alias(column).map_or_else(|| own_name(expression), |(name, _)| name);
                let field = Field::new(name, term);
                parts.push(named(&field));
                fields.push(field);
            } else {
                let all = self.star(column);
                is_known &= !self.scope().has_unknown_fields;
                match is_known && self.scope().group_keys.is_some() {
                    true => parts.extend(all.iter().map(named)),
                    false => parts.push(written(column)),
                }
                fields.extend(all);
            }
        }
        Ok((parts.join(", "), if is_known { fields } else { Vec::new() }))
    }

    /// The columns that `*` or `table.*` stands for.
    pub(super) fn star(&mut self, column: &ResultColumn<'_>) -> Vec<Field> {
        let scope = self.scope();
        let is_meant = |field: &&Field| match column {
            ResultColumn::TableStar(table) => field.is_of(&unquoted(table.0)),
            _ => !field.is_joined,
        };
        let selected = |field: &Field| match scope.group_keys {
            Some(_) => {
                Field::new(&field.name, grouping::guarded(&field.term, &quoted(&field.name)))
            }
            None => Field::new(&field.name, field.term.clone()),
        };
        scope.fields.iter().filter(is_meant).map(selected).collect()
    }

    fn order(&mut self, order: &'q [SortedColumn<'q>], fields: &[Field]) -> Result<String> {
        let mut keys = Vec::new();
        for sorted in order {
            let is_alias = |name: &str| {
                self.scopes.iter().last().is_some_and(|scope| {
                    scope.aliases.iter().any(|(it, _)| it.eq_ignore_ascii_case(name))
                })
            };
            let (value, key) = match position(&sorted.expr, fields, is_alias) {
                Some((at, key)) => (fields.get(at).map(|field| field.term.clone()), key),
                None => {
                    let term = self.term(&sorted.expr)?;
                    (Some(term.clone()), term.sql)
                }
            };
            let value = value.unwrap_or_else(|| Term::new("", Kind::Any));
            // Text among numbers or dates goes last, as NULL does, whichever way they are sorted.
            match value.kind {
                Kind::Mixed => keys.push(format!("typeof({}) IN ('text', 'null')", value.sql)),
                Kind::MixedDates => keys.push(format!("date({}) IS NULL", value.sql)),
                _ => {}
            }
            keys.push(self.sort_key(&value.with_sql(key), sorted)?);
        }
        Ok(order_by(&keys))
    }

    /// A compound can be sorted only by its own columns.
    fn order_of_compound(
        &mut self,
        order: &[SortedColumn<'_>],
        fields: &[Field],
    ) -> Result<String> {
        let key = |sorted: &SortedColumn<'_>| {
            let term = match position(&sorted.expr, fields, |_| true) {
                Some((at, key)) if at < fields.len() => fields[at].term.with_sql(key),
                _ => Term::new(written(&sorted.expr), Kind::Any),
            };
            self.sort_key(&term, sorted)
        };
        Ok(order_by(&order.iter().map(key).collect::<Result<Vec<_>>>()?))
    }

    /// NULL goes last unless the query says otherwise, or the least of a column would be a blank.
    pub(super) fn sort_key(&self, term: &Term, sorted: &SortedColumn<'_>) -> Result<String> {
        self.require_settled(term)?;
        let is_by_number = term.kind == Kind::Code && !matches!(sorted.expr, Expr::Collate(..));
        let collation =
            if is_by_number { format!(" COLLATE {NUMERIC_ORDER}") } else { String::new() };
        let direction = if sorted.order == Some(SortOrder::Desc) { "DESC" } else { "ASC" };
        let nulls = if sorted.nulls == Some(NullsOrder::First) { "FIRST" } else { "LAST" };
        Ok(format!("{}{collation} {direction} NULLS {nulls}", term.sql))
    }
}

pub(super) fn order_by(keys: &[String]) -> String {
    if keys.is_empty() { String::new() } else { format!(" ORDER BY {}", keys.join(", ")) }
}

/// The column of the result that `key` means by its number or its name, and SQL that means it too.
fn position(
    key: &Expr<'_>,
    fields: &[Field],
    is_alias: impl Fn(&str) -> bool,
) -> Option<(usize, String)> {
    let at = match key {
        Expr::Collate(key, collation) => {
            let (at, sql) = position(key, fields, is_alias)?;
            return Some((at, format!("{sql} COLLATE {}", quoted(&unquoted(collation)))));
        }
        Expr::Literal(Literal::Numeric(number)) => number.parse::<usize>().ok()?.checked_sub(1)?,
        Expr::Id(name) => {
            let name = Some(unquoted(name.0)).filter(|name| is_alias(name))?;
            fields.iter().position(|field| field.is_called(&name))?
        }
        _ => return None,
    };
    Some((at, (at + 1).to_string()))
}

fn alias<'q>(column: &'q ResultColumn<'q>) -> Option<(String, &'q Expr<'q>)> {
    let ResultColumn::Expr(expression, Some(As::As(name) | As::Elided(name))) = column else {
        return None;
    };
    Some((unquoted(name.0), expression))
}

/// What an outer query calls a column that has no alias.
fn own_name(expression: &Expr<'_>) -> String {
    match expression {
        Expr::Id(name) => unquoted(name.0),
        Expr::Name(name) | Expr::Qualified(_, name) | Expr::DoublyQualified(_, _, name) => {
            unquoted(name.0)
        }
        Expr::Collate(inner, _) => own_name(inner),
        Expr::Parenthesized(inner) if inner.len() == 1 => own_name(&inner[0]),
        _ => written(expression).replace(" (", "("),
    }
}

fn common_table(table: &CommonTableExpr<'_>, mut fields: Vec<Field>) -> (String, Vec<Field>) {
    for (field, column) in fields.iter_mut().zip(table.columns.unwrap_or_default()) {
        field.name = unquoted(column.col_name.0);
    }
    (unquoted(table.tbl_name.0), fields)
}
