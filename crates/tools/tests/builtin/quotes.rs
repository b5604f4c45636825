//! Finding a quote in what a task was shown.

use serde_json::{Value, json};
use taskloom_formats::QuoteIndex;
use taskloom_protocol::Effect;
use taskloom_tool::{Group, Output, ToolOutput, tool};

use crate::support::{Desk, SECRET};

fn occurs(quote: &str, text: &str) -> bool {
    let mut index = QuoteIndex::default();
    index.add(text, &[]);
    index.find(quote).is_some()
}

fn add(index: &mut QuoteIndex, result: &ToolOutput) {
    result.quotable().iter().for_each(|it| index.add(&it.text, &it.passages));
}

pub async fn index_of(desk: &Desk, tool: &str, arguments: Value) -> QuoteIndex {
    let mut index = QuoteIndex::default();
    add(&mut index, &desk.call(tool, arguments).await);
    index
}

pub fn place<'a>(index: &'a QuoteIndex, quote: &str) -> Option<(&'a str, Option<usize>)> {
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
        ("Bolts 40", "Bolts | [merged left] | 40"),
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
    index.add("Find the rent.", &[]);
    let mut shown = Output::default();
    shown.cite("a.pdf", Some(6), "the rent is pay-");
    shown.text += "\n--- page 7 ---\n";
    shown.cite("a.pdf", Some(7), "able monthly");
    shown.passages[1].continues = true;
    shown.cite("b.txt", None, "in advance");
    index.add(&shown.text, &shown.passages);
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
        let (start, end) = (rng.usize(..=6), rng.usize(7..=12));
        let mut spaced = |words: &[&str]| {
            let spaced =
                words.iter().map(|word| [word, rng.choice(["", " ", "\n", " \t"]).unwrap()]);
            spaced.flatten().collect::<String>()
        };
        let quote = spaced(&words[start..end]);
        // A quote may not start or end inside a word.
        let text = [&words[..start], &words[start..end], &words[end..]].map(spaced).join(" ; ");
        assert!(occurs(&quote, &text), "{quote:?} in {text:?}");
        assert!(!occurs(&quote.replace("1200", "1300"), &text));
    }
}

#[tokio::test]
async fn a_result_gives_its_file_and_an_error_gives_nothing() {
    let desk = Desk::new();
    desk.put("a.txt", "one fish\ntwo fish\nred\nblue fish");
    let mut index = QuoteIndex::default();
    add(&mut index, &desk.call("read_file", json!({"path": "made up"})).await);
    add(&mut index, &desk.call("search_files", json!({"pattern": "fish"})).await);
    assert_eq!(place(&index, "made up"), None);
    assert_eq!(place(&index, "one fish two fish"), Some(("a.txt", None)));
    assert_eq!(place(&index, "two fish blue fish"), None);
    add(&mut index, &desk.call("read_file", json!({"path": "a.txt"})).await);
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
        add(&mut index, &desk.call(tool, arguments).await);
        assert_eq!(place(&index, "Shore power 1,875"), Some(("lease.pdf", Some(2))));
    }
}

#[tokio::test]
async fn a_line_that_looks_like_a_heading_or_a_hit_is_only_text() {
    let desk = Desk::new();
    desk.put("a.txt", "intro\n--- page 9 ---\nthe rent is due\nb.pdf:3: page 4: in May");
    desk.put("c:1: page 2: d.txt", "the deposit");
    for (tool, arguments) in [
        ("read_file", json!({"path": "a.txt"})),
        ("search_files", json!({"pattern": "rent", "context": 1})),
    ] {
        let index = index_of(&desk, tool, arguments).await;
        for quote in ["the rent is due", "page 9", "due b.pdf:3: page 4: in May"] {
            assert_eq!(place(&index, quote), Some(("a.txt", None)), "{tool}: {quote}");
        }
    }
    let index = index_of(&desk, "search_files", json!({"pattern": "deposit"})).await;
    assert_eq!(place(&index, "the deposit"), Some(("c:1: page 2: d.txt", None)));
}

#[tokio::test]
async fn a_tools_own_words_are_no_quote() {
    let desk = Desk::new();
    desk.put("a.txt", "one\ntwo\nthree");
    desk.put("empty.txt", "");
    for (tool, arguments, words) in [
        ("search_files", json!({"pattern": "rent"}), "No matches"),
        ("search_files", json!({"pattern": "two"}), "a.txt"),
        ("read_file", json!({"path": "a.txt", "limit": 1}), "For more"),
        ("read_file", json!({"path": "a.txt", "offset": 9}), "there is none"),
        ("read_file", json!({"path": "empty.txt"}), "is empty"),
    ] {
        assert!(desk.text(tool, arguments.clone()).await.contains(words));
        assert_eq!(place(&index_of(&desk, tool, arguments).await, words), None, "{words}");
    }
}

#[tokio::test]
async fn passages_stay_on_their_words_when_keys_are_redacted() {
    let cite = tool("cite", "", Effect::Read, async |pieces: Pieces| {
        let mut output = Output::default();
        for (page, piece) in (1..).zip(&pieces.pieces) {
            output.text += piece;
            output.cite(format!("book?key={SECRET}"), Some(page), piece);
        }
        Ok(output)
    });
    let desk = Desk::with(json!({}), vec![Group::new("books", "").tool(cite)]);
    let mut rng = fastrand::Rng::with_seed(27);
    for _ in 0..100 {
        let mut piece = || String::from_iter((0..3).filter_map(|_| rng.choice(["é", "a", SECRET])));
        let pieces = [piece(), piece(), piece()];
        let ToolOutput { text, passages, .. } = desk.call("cite", json!({"pieces": pieces})).await;
        let cited = Vec::from_iter(passages.iter().map(|it| &text[it.range.clone()]));
        assert_eq!(cited, pieces.map(|piece| piece.replace(SECRET, "[redacted]")));
        assert!(passages.iter().all(|it| it.file == "book?key=[redacted]"));
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Pieces {
    pieces: Vec<String>,
}
