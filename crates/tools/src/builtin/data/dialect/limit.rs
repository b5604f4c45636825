//! `LIMIT 10, 5` skips ten rows and takes five. The parser reads it the other way round, and its
//! tree does not show the comma, so that form is respelt first.

use std::ops::Range;

use sqlite3_parser::lexer::{
    Scanner,
    sql::{TokenType, Tokenizer},
};

/// `sql` with `OFFSET` in place of each comma in a `LIMIT`.
pub(super) fn with_offsets(sql: &str) -> String {
    let mut sql = sql.to_owned();
    while let Some((skipped, taken)) = first_with_comma(&sql) {
        let clause = format!(" {} OFFSET {} ", &sql[taken.clone()], &sql[skipped.clone()]);
        sql.replace_range(skipped.start..taken.end, &clause);
    }
    sql
}

/// Where the two counts are.
fn first_with_comma(sql: &str) -> Option<(Range<usize>, Range<usize>)> {
    let mut scanner = Scanner::new(Tokenizer::new());
    let tokens = Vec::from_iter(std::iter::from_fn(|| {
        let (_, token, end) = scanner.scan(sql.as_bytes()).ok()?;
        Some((token?.1, end))
    }));
    let counts = |limit: usize| {
        let mut depth = 0;
        let mut comma = None;
        let mut last = limit;
        for (position, (kind, _)) in tokens.iter().enumerate().skip(limit + 1) {
            match kind {
                TokenType::TK_RP | TokenType::TK_SEMI if depth == 0 => break,
                TokenType::TK_LP => depth += 1,
                TokenType::TK_RP => depth -= 1,
                TokenType::TK_COMMA if depth == 0 => comma = Some(position),
                _ => {}
            }
            last = position;
        }
        let end = |position: usize| tokens[position].1;
        comma.map(|comma| (end(limit)..end(comma - 1), end(comma)..end(last)))
    };
    (0..tokens.len()).filter(|at| tokens[*at].0 == TokenType::TK_LIMIT).find_map(counts)
}
