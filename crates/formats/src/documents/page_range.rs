//! Page numbers as people write them: `60`, `69-70`, `3, 8-`.

use std::collections::BTreeSet;

use taskloom_protocol::text::excerpt;

/// The pages that `written` names in a document of `count`, in order. A range may run past the end.
pub(super) fn parse(written: &str, count: usize) -> Result<Vec<usize>, String> {
    let invalid = || {
        format!("`pages` cannot be \"{}\"; write it as \"60\" or \"69-70\"", excerpt(written, 60))
    };
    let number = |text: &str| text.trim().parse::<usize>().map_err(|_| invalid());
    let mut pages = BTreeSet::new();
    for range in written.split(',') {
        let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
        let first = number(first)?;
        let last = if last.trim().is_empty() { usize::MAX } else { number(last)? };
        if last < first {
            return Err(invalid());
        }
        if !(1..=count).contains(&first) {
            return Err(format!("there is no page {first}; the pages are 1 to {count}"));
        }
        pages.extend(first..=last.min(count));
    }
    Ok(Vec::from_iter(pages))
}

/// Ascending page numbers in the form that [`parse`] reads.
pub fn page_list(pages: &[usize]) -> String {
    let runs = pages.chunk_by(|page, next| page + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_list_reads_back_as_its_pages() {
        let mut rng = fastrand::Rng::with_seed(14);
        for _ in 0..200 {
            let pages: Vec<_> = (1..=30).filter(|&page| page == 9 || rng.bool()).collect();
            assert_eq!(parse(&page_list(&pages), 30), Ok(pages));
        }
    }

    #[test]
    fn any_text_gives_pages_that_exist_or_an_error() {
        let mut rng = fastrand::Rng::with_seed(14);
        let parts = ["0", "1", "7", "99999999999999999999", "-", "–", ",", " ", "页"];
        for _ in 0..2_000 {
            let written: String = (0..rng.usize(..6)).filter_map(|_| rng.choice(parts)).collect();
            if let Ok(pages) = parse(&written, 12) {
                assert!(!pages.is_empty() && pages.iter().all(|page| (1..=12).contains(page)));
            }
        }
    }
}
