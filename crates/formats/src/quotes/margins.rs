//! The running headers, footers and page numbers that stand in a sentence where a page ends.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

/// At each end of a page.
const MOST_LINES: usize = 4;

static PAGE_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)^\W*(?:(?:page|seite|página)\s*)?(?:(?:[a-z]-)?\d{1,4}|[ivx]{1,6})(?:\s*(?:of|von|de|/)\s*\d+)?\W*$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Each page without the lines at its ends that are a page number, or that another page has there
/// too, but for their digits.
pub(super) fn without_margins<'a>(pages: &[&'a str]) -> Vec<&'a str> {
    let mut counts = HashMap::<_, usize>::new();
    for page in pages {
        let lines = Vec::from_iter(page.lines());
        let ends = lines.iter().take(MOST_LINES).chain(lines.iter().rev().take(MOST_LINES));
        let mut patterns = Vec::from_iter(ends.map(|line| without_digits(line)));
        patterns.sort();
        patterns.dedup();
        patterns.into_iter().for_each(|pattern| *counts.entry(pattern).or_default() += 1);
    }
    let is_margin = |line: &&str| {
        let is_repeated = counts.get(&without_digits(line)).is_some_and(|&count| count > 1);
        is_repeated || PAGE_NUMBER.is_match(line.trim())
    };
    let body = |page: &&'a str| {
        let lines = || page.split_inclusive('\n');
        let header: usize = lines().take(MOST_LINES).take_while(is_margin).map(str::len).sum();
        let footer: usize =
            lines().rev().take(MOST_LINES).take_while(is_margin).map(str::len).sum();
        page.get(header..page.len() - footer).unwrap_or_default()
    };
    pages.iter().map(body).collect()
}

fn without_digits(line: &str) -> String {
    line.chars().filter(|it| !it.is_ascii_digit() && !it.is_whitespace()).collect()
}
