//! What a query's text gives away of a mistake that SQLite will not complain of.

use std::sync::LazyLock;

use regex::Regex;
use taskloom_formats::table::Kind;

use super::stored::StoredColumn;

/// Each may cost a scan of its table.
const MOST_COMPARISONS: usize = 4;

/// The first few columns that `sql` compares with a text, each with that text.
pub(super) fn comparisons(sql: &str) -> Vec<(String, String)> {
    static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?:"([^"]+)"|([^\s.,()'"=<>!|]+))\s*==?\s*'((?:[^']|'')*)'\s*(?i:(collate)|(\|))?"#,
        )
        .expect("the pattern is valid")
    });
    let plain = COMPARISON.captures_iter(sql).filter(|it| it.get(4).or(it.get(5)).is_none());
    let pairs = plain.filter_map(|found| {
        let column = found.get(1).or(found.get(2))?;
        Some((column.as_str().to_owned(), found[3].replace("''", "'")))
    });
    pairs.take(MOST_COMPARISONS).collect()
}

/// The mistakes in a query that SQLite answers with a wrong result and no complaint.
pub(super) fn pitfalls(sql: &str, used: &[&StoredColumn]) -> impl Iterator<Item = &'static str> {
    let sql = sql.to_lowercase();
    let uses = |kind| used.iter().any(|column| column.kind == kind);
    let without_strings: String = sql.split('\'').step_by(2).collect();
    let code: String = without_strings.split('"').step_by(2).collect();
    let has_real_literal = code
        .as_bytes()
        .windows(3)
        .any(|it| matches!(it, [_, b'.', b'0'..=b'9'] | [b'0'..=b'9', b'e', b'0'..=b'9']));
    let is_real = uses(Kind::Real) || has_real_literal || code.contains(" as real");
    let truncates = code.contains('/') && !is_real;
    let quotes_truth = uses(Kind::Boolean) && (sql.contains("'true'") || sql.contains("'false'"));
    [
        truncates.then_some("Dividing integers drops the remainder; use 1.0 * a / b to keep it."),
        quotes_truth.then_some("BOOLEAN columns hold 1 and 0; write TRUE or FALSE without quotes."),
    ]
    .into_iter()
    .flatten()
}
