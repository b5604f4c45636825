//! A PDF's text has what its pages show: columns, forms, strikes and nothing that is hidden.

use lopdf::{Dictionary, Document, Object, dictionary};
use serde_json::json;

use crate::{
    documents::{pdf, read},
    quotes::{index_of, place},
    support::Desk,
};

const STATEMENT: &[u8] = include_bytes!("../fixtures/statement.pdf");

/// In Helvetica, whose digits are each 5.56 points wide at this size.
pub fn at(x: f64, y: f64, text: &str) -> String {
    format!("BT /F1 10 Tf {x} {y} Td ({text}) Tj ET ")
}

pub fn lines_from_top(lines: &[&str]) -> String {
    (0..).zip(lines).map(|(it, line)| at(72.0, 780.0 - 14.0 * f64::from(it), line)).collect()
}

pub async fn text_of(page: &str) -> String {
    read(&pdf(&[page])).await.text
}

pub fn annotated(page: &str, annotations: Vec<Dictionary>) -> Vec<u8> {
    let mut document = Document::load_mem(&pdf(&[page])).expect("a PDF");
    let page = document.get_dictionary_mut(document.get_pages()[&1]).expect("a page");
    page.set("Annots", Vec::from_iter(annotations.into_iter().map(Object::from)));
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).expect("a PDF");
    bytes
}

pub fn annotation(kind: &str, area: [i32; 4], mut entries: Dictionary) -> Dictionary {
    entries.set("Subtype", kind);
    entries.set("Rect", area.map(Object::from).to_vec());
    entries
}

#[tokio::test]
async fn a_ruled_table_is_one_table_in_sql_across_its_pages() {
    let (mut berth, mut expected) = ("", vec!["section,Date,what,paid_out,paid_in".to_owned()]);
    for row in
        include_str!("../fixtures/statement.html").lines().filter(|it| it.starts_with("<tr>"))
    {
        let cells = Vec::from_iter(row.split("<td").filter_map(|it| Some(it.split_once('>')?.1)));
        let cents =
            |cell: &str| if cell.is_empty() { "NULL".into() } else { cell.replace('.', "") };
        match cells[1..] {
            [date, details, out, paid] => {
                let details = details.replace(',', "");
                expected.push(format!("{berth},{date},{details},{},{}", cents(out), cents(paid)));
            }
            _ => berth = cells[1],
        }
    }
    let desk = Desk::new();
    desk.put("a.pdf", STATEMENT);
    for table in ["a.pdf", "a.pdf#1", "a.pdf#*"] {
        let sql = format!(
            r#"SELECT section, Date, replace(Details, ',', '') what, CAST("Paid out" * 100 AS INT)
            paid_out, CAST("Paid in" * 100 AS INT) paid_in FROM '{table}'"#
        );
        let rows = desk.text("query_table", json!({"sql": sql})).await;
        assert_eq!(Vec::from_iter(rows.lines().filter(|it| !it.starts_with('['))), expected);
    }
}

/// Most cells are blank, and the second page has no header.
#[tokio::test]
async fn every_figure_of_a_random_table_stays_in_its_column() {
    let mut rng = fastrand::Rng::with_seed(29);
    for _ in 0..25 {
        let names = &["Due", "Paid", "Tax", "Fee", "Sum"][..rng.usize(2..6)];
        let (width, is_ruled) = (f64::from(rng.u8(60..80)), rng.bool());
        let edge = |column: usize| 120.0 + width * column as f64;
        let mut pages = [at(40.0, 780.0, "Item"), String::new()];
        pages[0].extend((1..).zip(names).map(|(it, name)| at(edge(it) - 26.0, 780.0, name)));
        let mut expected = [format!("Item | {}\n", names.join(" | ")), String::new()];
        for (content, expected) in pages.iter_mut().zip(&mut expected) {
            let mut y = 780.0;
            for _ in 0..rng.usize(2..12) {
                y -= 14.0;
                *content += &at(40.0, y, "Rope");
                let (mut line, sure) = ("Rope".to_owned(), rng.usize(..names.len()));
                for column in 0..names.len() {
                    line += " |";
                    if column == sure || rng.u8(..3) == 0 {
                        let figure = (rng.u32(..99_999) >> rng.u32(..14)).to_string();
                        let left = edge(column + 1) - 4.0 - 5.56 * figure.len() as f64;
                        *content += &at(left, y, &figure);
                        line += &format!(" {figure}");
                    }
                }
                expected.extend([line.trim_end_matches([' ', '|']), "\n"]);
            }
            let rules = (0..=names.len()).map(edge).chain([36.0]).filter(|_| is_ruled);
            content.extend(rules.map(|x| format!("{x} 792 m {x} {} l S ", y - 4.0)));
        }
        let expected = format!("--- page 1 ---\n{}--- page 2 ---\n{}", expected[0], expected[1]);
        assert_eq!(read(&pdf(&[&pages[0], &pages[1]])).await.text, expected.trim_end());
    }
}

#[tokio::test]
async fn struck_raised_and_white_words_are_told_apart() {
    let desk = Desk::new();
    desk.put("a.pdf", STATEMENT);
    let text = desk.text("read_file", json!({"path": "a.pdf"})).await;
    let line = "\nInterest is ~~not~~ charged after 30 days, at $25^1 a month.\n";
    assert!(text.contains(line), "{text}");
    let index = index_of(&desk, "read_file", json!({"path": "a.pdf"})).await;
    assert_eq!(place(&index, "Interest is charged"), Some(("a.pdf", Some(1))));
    assert_eq!(place(&index, "is not charged"), None);
}

#[tokio::test]
async fn only_what_can_be_seen_is_read() {
    let fee = at(72.0, 700.0, "Fee 90");
    for (page, shown) in [
        (format!("{fee} 1 g 90 695 40 16 re f 0 g {}", at(93.0, 700.0, "30")), "Fee 30"),
        (format!("{fee} {}", at(72.3, 700.2, "Fee 90")), "Fee 90"),
        (format!("{fee} {}", at(72.0, 900.0, "off the page")), "Fee 90"),
        (format!("{fee} 3 Tr {}", at(72.0, 600.0, "invisible")), "Fee 90"),
        (format!("60 690 99 30 re f 1 g {fee}"), "Fee 90"),
        (format!("{fee} 72 698 m 102 698 l S"), "Fee 90"),
        (format!("2 Tc {}", at(72.0, 700.0, "SPACED OUT")), "SPACED OUT"),
        ("BT /F1 10 Tf 72 700 Td [(no)-170(space)-170(bytes)] TJ ET".into(), "no space bytes"),
        ("BT /F1 10 Tf 0 1 -1 0 99 99 Tm (Turned) Tj 0 -12 Td (page) Tj ET".into(), "Turned\npage"),
    ] {
        assert_eq!(text_of(&page).await, shown, "{page}");
    }
}

#[tokio::test]
async fn a_forms_values_stand_beside_their_labels() {
    let labels = [
        at(72.0, 700.0, "Name:"),
        at(72.0, 650.0, "Insured:"),
        at(135.0, 650.0, "Yes"),
        at(195.0, 650.0, "No"),
        at(72.0, 600.0, "Notice is 30 days."),
    ];
    let text = Object::string_literal;
    let annotations = vec![
        annotation("Widget", [105, 696, 300, 712], dictionary! {"FT" => "Tx", "V" => text("Ines")}),
        annotation("Widget", [120, 648, 131, 659], dictionary! {"FT" => "Btn", "AS" => "Off"}),
        annotation("Widget", [180, 648, 191, 659], dictionary! {"FT" => "Btn", "AS" => "On"}),
        annotation(
            "StrikeOut",
            [112, 598, 125, 609],
            dictionary! {"Contents" => text("Too short")},
        ),
        annotation("FreeText", [160, 596, 200, 612], dictionary! {"Contents" => text("90")}),
    ];
    assert_eq!(
        read(&annotated(&labels.concat(), annotations)).await.text,
        "Name: Ines\nInsured: ☐ Yes ☒ No\nNotice is ~~30~~ days. 90\n[Comment: Too short]"
    );
    let printed = "120 648 10 10 re S 180 648 10 10 re S 182 653 m 184 650 l 189 657 l S";
    assert!(text_of(&(labels.concat() + printed)).await.contains("Insured: ☐ Yes ☒ No\n"));
}

#[tokio::test]
async fn a_picture_beside_typed_text_is_shown() {
    let picture =
        |place| format!("q {place} cm BI /W 8 /H 8 /BPC 8 /CS /G ID {} EI Q ", "az".repeat(32));
    let legend = lines_from_top(&["Filed in the county court, and sealed by its order"; 9]);
    let output = read(&pdf(&[&(picture("400 0 0 300 72 300") + &legend)])).await;
    assert!(output.text.contains("has pictures") && !output.images[0].has_text, "{output:?}");

    let scan = picture("595 0 0 842 0 0") + &legend + "3 Tr " + &at(99.0, 400.0, "Rent 4,250");
    let output = read(&pdf(&[&scan])).await;
    assert!(output.text.contains("Rent 4,250") && output.images[0].has_text, "{output:?}");
}

#[tokio::test]
async fn bytes_before_the_header_are_passed_over() {
    let file = [b"HTTP/1.1 200 OK\r\n\r\n".to_vec(), pdf(&[&at(72.0, 700.0, "Fee")])].concat();
    assert_eq!(read(&file).await.text, "Fee");
    assert_eq!(read(b"A PDF starts with %PDF-1.7").await.text, "A PDF starts with %PDF-1.7");
}

#[tokio::test]
async fn a_sentence_is_found_across_a_hyphen_and_a_page_break() {
    let first =
        ["Terms", "We shall indem-", "nify you. This is ruled", "not by the laws of", "Page 1"];
    let second = ["Terms", "the State of Oregon.", "Page 2"];
    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[&lines_from_top(&first), &lines_from_top(&second)]));
    let index = index_of(&desk, "read_file", json!({"path": "a.pdf"})).await;
    assert_eq!(place(&index, "the laws of the State of Oregon"), Some(("a.pdf", Some(1))));
    assert_eq!(place(&index, "This is ruled the State of Oregon"), None);
    let found = desk.text("search_files", json!({"pattern": "indemnify"})).await;
    assert!(found.starts_with("a.pdf:3: page 1: We shall indemnify you."), "{found}");
}

#[tokio::test]
async fn a_bands_total_is_never_summed_as_data() {
    let row = |y, cells: [&str; 3]| -> String {
        (0..).zip(cells).map(|(it, text)| at(72.0 + 120.0 * f64::from(it), y, text)).collect()
    };
    let rows = [
        ["State", "Route", "Miles"],
        ["Unit 7", "", ""],
        ["Ohio", "East", "10"],
        ["Iowa", "West", "25"],
        ["Unit 7 total", "", "25"],
        ["Unit 9", "", ""],
        ["Utah", "West", "40"],
    ];
    let page = (0..).zip(rows).map(|(it, cells)| row(700.0 - 14.0 * f64::from(it), cells));
    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[&String::from_iter(page)]));
    let sql = "SELECT section, sum(Miles) m FROM 'a.pdf' GROUP BY 1";
    let skipped = desk.text("query_table", json!({"sql": sql, "totals": "skip"})).await;
    assert!(skipped.starts_with("section,m\nUnit 7,35\nUnit 9,40"), "{skipped}");
    let unasked = desk.call("query_table", json!({"sql": sql})).await;
    assert!(!unasked.ok || unasked.text.contains("Unit 7,35"), "{unasked:?}");
}
