//! Rewrites a query so that SQLite gives the result that it means, or fails and says why.
//!
//! SQLite answers almost anything: it takes `'tbd'` for more than 500, a date for its year, and any
//! row for a column that is not grouped. One walk over the parsed query gives each expression its
//! type. Where the types show that SQLite's way is right, the expression stays. Elsewhere it goes
//! through one of our `functions`, which look at the values, so that a query is refused only if its
//! result would really be in doubt.
//!
//! | SQL | Here |
//! |---|---|
//! | `10 / 4`, `5.5 % 2` | 2.5 and 1.5. `age / 10 * 10` is an error, which asks for `floor`. Division by 0 is NULL. |
//! | `0.1 + 0.2 = 0.3`, `round(2.675, 2)` | true, and 2.68. Fractions are shown to 15 digits. |
//! | Text where a number is wanted | The number that it spells, so `strftime('%Y', day) = 2024` works. Other text is an error. |
//! | `shipped - ordered`, `day + 30` | days, and a date |
//! | `date('2024-01-31', '+1 month')` | `2024-02-29`. What a date function cannot read is an error, not NULL. |
//! | `time <= '2024-01-31'` | An error if a row has a later hour of that day. Compare `date(time)`. |
//! | `LIKE`, `lower`, `upper`, `NOCASE` | They know the letter case of every alphabet. |
//! | `ORDER BY` | NULL comes last. |
//! | A column that is neither grouped nor aggregated | An error if a group has several values of it. Beside a lone `min` or `max`, it is that row's. |
//! | A subquery of several values where one is wanted; `NOT IN` a subquery that gives NULL | an error |

mod call;
mod comparison;
mod expression;
mod from;
mod grouping;
mod limit;
mod select;
mod term;
mod usage;

use std::fmt;

use sqlite3_parser::{
    Bump, FallibleIterator,
    ast::{Cmd, Expr, Stmt, fmt::ToTokens},
    lexer::sql::Parser,
};
use taskloom_formats::table::{Kind, Table};

use self::term::Term;
pub(super) use self::usage::{Sought, Usage, Use};

/// What the stack of a thread holds with room to spare.
const DEEPEST_NESTING: usize = 150;
const DEEPEST_SUBQUERY: usize = 30;
/// Some expressions are written twice, so nesting them could make the text grow without bound.
const LONGEST_SQL: usize = 10_000_000;

/// An error is a sentence for the model, without its full stop.
type Result<T> = std::result::Result<T, String>;

/// A query as SQLite is to run it.
pub(super) struct Translation {
    pub sql: String,
    /// Of the result's columns, as far as they are known.
    pub kinds: Vec<Kind>,
}

/// `sql` must be valid for SQLite. What it does with the columns of `tables` is added to `usage`.
pub(super) fn translate(
    sql: &str,
    tables: &[(&str, &Table)],
    usage: &mut Usage,
) -> Result<Translation> {
    let sql = limit::with_offsets(sql);
    let arena = Bump::new();
    let command = Parser::new(&arena, sql.as_bytes()).next().map_err(|error| error.to_string())?;
    let Some(Cmd::Stmt(Stmt::Select(select))) = command else {
        return Err("only SELECT is allowed".into());
    };
    let mut translator = Translator {
        tables,
        usage,
        common_tables: Vec::new(),
        scopes: Vec::new(),
        depth: 0,
        query_depth: 0,
    };
    let relation = translator.select(select)?;
    for field in &relation.fields {
        translator.record(&field.term, Use::Shown);
    }
    let kinds = relation.fields.iter().map(|field| field.term.kind).collect();
    Ok(Translation { sql: relation.sql, kinds })
}

struct Translator<'q> {
    tables: &'q [(&'q str, &'q Table)],
    usage: &'q mut Usage,
    /// Those of the `WITH` clauses in reach, the innermost last.
    common_tables: Vec<(String, Vec<Field>)>,
    /// One for each `SELECT` that is open, the innermost last.
    scopes: Vec<Scope<'q>>,
    /// How many expressions are open, and how many queries.
    depth: usize,
    query_depth: usize,
}

/// A translated query.
struct Relation {
    sql: String,
    /// Empty if they are not known.
    fields: Vec<Field>,
    /// Whether it is clear which row is meant where one value is wanted.
    is_one_row: bool,
}

/// A column of a table or of a query.
#[derive(Clone)]
struct Field {
    /// What the query calls its table.
    table: Option<String>,
    name: String,
    term: Term,
    /// Whether `USING` made it one with a column to its left.
    is_joined: bool,
}

/// The names that one `SELECT` can use.
#[derive(Default)]
struct Scope<'q> {
    fields: Vec<Field>,
    /// Whether a table has columns that are not among `fields`.
    has_unknown_fields: bool,
    aliases: Vec<(String, &'q Expr<'q>)>,
    /// The expressions of `GROUP BY`, while an expression must have one value for each group.
    group_keys: Option<Vec<String>>,
    /// The positions in `fields` of the columns that it groups by.
    key_fields: Vec<usize>,
    /// How often its other columns have been named.
    ungrouped_references: usize,
}

impl Field {
    fn new(name: impl Into<String>, term: Term) -> Self {
        Self { table: None, name: name.into(), term, is_joined: false }
    }

    fn is_called(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    fn is_of(&self, table: &str) -> bool {
        self.table.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(table))
    }
}

impl<'q> Translator<'q> {
    fn scope(&mut self) -> &mut Scope<'q> {
        self.scopes.last_mut().expect("every expression is within a SELECT")
    }

    /// Does `work` one level deeper.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST_NESTING {
            return Err(format!("the query is nested more than {DEEPEST_NESTING} deep"));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Notes a use of the columns whose very values `term` gives.
    fn record(&mut self, term: &Term, what: Use) {
        if term.is_column {
            term.sources.iter().for_each(|column| self.usage.add(*column, what));
        }
    }

    /// Fails if `term` has numbers or dates that could not be read.
    fn require_settled(&self, term: &Term) -> Result<()> {
        let mut columns = term.sources.iter().map(|id| &self.tables[id.table].1.columns[id.column]);
        match columns.find_map(|column| column.ambiguity.as_ref()) {
            Some(reason) => Err(reason.trim_end_matches('.').to_owned()),
            None => Ok(()),
        }
    }
}

/// A part of the query as SQL, unchanged.
fn written(node: &impl ToTokens) -> String {
    fmt::from_fn(|formatter| node.to_fmt(formatter)).to_string()
}

/// A name or a string without its quotes.
fn unquoted(token: &str) -> String {
    match token.as_bytes() {
        [b'[', .., b']'] => token[1..token.len() - 1].to_owned(),
        [b'"' | b'\'' | b'`', .., _] => {
            let quote = &token[..1];
            token[1..token.len() - 1].replace(&quote.repeat(2), quote)
        }
        _ => token.to_owned(),
    }
}
