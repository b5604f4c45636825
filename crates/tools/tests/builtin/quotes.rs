//! Finding a quote in what a task was shown.

use serde_json::json;
use taskloom_tool::QuoteIndex;

use crate::support::Desk;

fn occurs(quote: &str, text: &str) -> bool {
    let mut index = QuoteIndex::default();
    index.add_text(None, text);
    index.find(quote).is_some()
}

fn place<'a>(index: &'a QuoteIndex, quote: &str) -> Option<(&'a str, Option<usize>)> {
    index.find(quote).map(|source| (source.file.as_deref().unwrap_or(""), source.page))
}

#[test]
fn spacing_and_typography_do_not_matter() {
    for (quote, text) in [
        ("the laws of New York", "by the\u{a0}laws  of\r\nNew York."),
        ("the \"Buyer's\" office", "the “Buyer’s” oﬃce"),
        ("“the Buyer”", "and the Buyer shall"),
        ("the \"Buyer\"", "the ``Buyer''"),
        ("confidential non-disclosure", "confi-\nden\u{ad}tial non\u{2011}\ndisclosure"),
        ("2019-2020 -- loss of -5...", "2019–2020 — loss of −5…"),
        ("Governing law", "GOVERNING LAW"),
        ("café 报价 12, ok", "cafe\u{301}报价１２，ok"),
        ("Bolts 12", "Bolts | 12 | 40"),
        ("2032", "2031 2032, 2033"),
        ("1/2", "½"),
        ("as of ___ (the Date).", "as of ________ (the Date), and"),
    ] {
        assert!(occurs(quote, text), "{quote}");
    }
}

#[test]
fn other_words_or_numbers_do_not_match() {
    for (quote, text) in [
        ("the laws of Delaware", "the laws of New York"),
        ("shall disclose", "shall not disclose"),
        ("shall ... disclose", "shall not disclose"),
        ("5 years", "15 years"),
        ("5 years", "1.5 years"),
        ("$1,000", "$1,000,000"),
        ("a margin of 5", "a margin of -5"),
        ("15", "1.5"),
        ("a fee of 1.", "a fee of 1.5"),
        ("", "text"),
        (" \"\" .", "text."),
    ] {
        assert!(!occurs(quote, text), "{quote}");
    }
}

#[test]
fn a_quote_is_on_the_page_where_it_starts_and_within_one_text() {
    let mut index = QuoteIndex::default();
    index.add_text(None, "Find the rent.");
    index.add_text(
        Some("a.pdf"),
        "--- page 6, continued ---\nthe rent is pay-\n--- page 7 ---\nable monthly",
    );
    index.add_text(Some("b.txt"), "in advance");
    assert_eq!(place(&index, "find"), Some(("", None)));
    assert_eq!(place(&index, "the rent"), Some(("a.pdf", Some(6))));
    assert_eq!(place(&index, "payable monthly"), Some(("a.pdf", Some(6))));
    assert_eq!(place(&index, "able monthly"), Some(("a.pdf", Some(7))));
    assert_eq!(place(&index, "in advance"), Some(("b.txt", None)));
    assert_eq!(place(&index, "monthly in advance"), None);
    assert_eq!(place(&index, "page 7"), None);
}

#[test]
fn any_run_of_words_is_found_however_it_is_spaced() {
    let mut rng = fastrand::Rng::with_seed(17);
    let vocabulary =
        ["rent", "non-", "-", "—", "“ﬁne”", "'", "报价", "é", "(a)", ".", "İ", "ß", "🙂"];
    for _ in 0..1_000 {
        let mut words: Vec<_> = (0..12).filter_map(|_| rng.choice(vocabulary)).collect();
        words[6] = "x1200x";
        let quoted = &words[rng.usize(..=6)..rng.usize(7..=12)];
        let [quote, text] = [quoted, &words].map(|words| {
            let spaced =
                words.iter().map(|word| [word, rng.choice(["", " ", "\n", " \t"]).unwrap()]);
            spaced.flatten().collect::<String>()
        });
        assert!(occurs(&quote, &text), "{quote:?} in {text:?}");
        assert!(!occurs(&quote.replace("1200", "1300"), &text));
    }
}

#[tokio::test]
async fn a_result_gives_its_file_and_an_error_gives_nothing() {
    let desk = Desk::new();
    desk.put("a.txt", "one fish\ntwo fish\nred\nblue fish");
    let mut index = QuoteIndex::default();
    index.add_result("read_file", &desk.call("read_file", json!({"path": "made up"})).await);
    index.add_result("search_files", &desk.call("search_files", json!({"pattern": "fish"})).await);
    assert_eq!(place(&index, "made up"), None);
    assert_eq!(place(&index, "one fish two fish"), Some(("a.txt", None)));
    assert_eq!(place(&index, "two fish blue fish"), None);
    index.add_result("read_file", &desk.call("read_file", json!({"path": "a.txt"})).await);
    assert_eq!(place(&index, "red blue"), Some(("a.txt", None)));
}

#[cfg(feature = "documents")]
#[tokio::test]
async fn a_read_or_a_hit_gives_its_page() {
    let desk = Desk::new();
    desk.put("lease.pdf", crate::support::LEASE);
    for (tool, arguments) in [
        ("read_file", json!({"path": "lease.pdf", "pages": "1-3"})),
        ("search_files", json!({"pattern": "shore"})),
    ] {
        let mut index = QuoteIndex::default();
        index.add_result(tool, &desk.call(tool, arguments).await);
        assert_eq!(place(&index, "Shore power 1,875"), Some(("lease.pdf", Some(2))));
    }
}
