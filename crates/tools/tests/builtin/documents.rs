use std::io::{Cursor, Write};

use lopdf::{Dictionary, Document, Stream, dictionary};
use serde_json::json;
use taskloom_tool::ToolOutput;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    images::pixels,
    support::{Desk, LEASE, assert_refused},
};

const DECK: &[u8] = include_bytes!("../fixtures/deck.pptx");
const SCAN: &str = "9 9 99 99 re f";
const HELLO: &str = "BT /F1 12 Tf 72 700 Td (Total: 1,200.50) Tj ET";

pub fn zip(parts: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        writer.start_file(*name, SimpleFileOptions::default()).expect("a part");
        writer.write_all(content.as_ref()).expect("its content");
    }
    writer.finish().expect("an archive").into_inner()
}

pub fn docx(body: &str) -> Vec<u8> {
    crate::office::docx_with(body, "customXml", "item.xml", b"")
}

/// A sheet of notes, then one with these rows.
fn xlsx(rows: &str) -> Vec<u8> {
    const LINKS: &str = "http://schemas.openxmlformats.org/package/2006/relationships";
    const SHEETS: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link =
        |id, kind, to| format!(r#"<Relationship Id="{id}" Type="{KINDS}/{kind}" Target="{to}"/>"#);
    let links =
        |links: String| format!(r#"<Relationships xmlns="{LINKS}">{links}</Relationships>"#);
    let sheet = |rows: &str| {
        format!(r#"<worksheet xmlns="{SHEETS}"><sheetData>{rows}</sheetData></worksheet>"#)
    };
    let sheets = r#"<sheet name="Notes" r:id="a"/><sheet name="Orders" r:id="b"/>"#;
    zip(&[
        ("_rels/.rels", &links(link("w", "officeDocument", "xl/workbook.xml"))),
        (
            "xl/workbook.xml",
            &format!(
                r#"<workbook xmlns="{SHEETS}" xmlns:r="{KINDS}"><sheets>{sheets}</sheets></workbook>"#
            ),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            &links(
                link("a", "worksheet", "worksheets/a.xml")
                    + &link("b", "worksheet", "worksheets/b.xml"),
            ),
        ),
        ("xl/worksheets/a.xml", &sheet(&row(1, "Read me", ""))),
        ("xl/worksheets/b.xml", &sheet(rows)),
    ])
}

fn row(line: u32, label: &str, second: &str) -> String {
    let first = format!(r#"<c r="A{line}" t="inlineStr"><is><t>{label}</t></is></c>"#);
    format!(r#"<row r="{line}">{first}<c r="B{line}"{second}></c></row>"#)
}

/// Each page can draw the form `/X`, which draws itself.
pub fn pdf(pages: &[&str]) -> Vec<u8> {
    let mut document = Document::with_version("1.5");
    let tree = document.new_object_id();
    let form = document.add_object(Stream::new(dictionary! {"Subtype" => "Form"}, "/X Do".into()));
    let font = dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica"};
    let chinese = dictionary! {
        "Type" => "Font", "Subtype" => "Type0", "BaseFont" => "STSong-Light", "Encoding" => "UniGB-UCS2-H",
        "DescendantFonts" => vec![dictionary! {"Subtype" => "CIDFontType0", "BaseFont" => "STSong-Light"}.into()]
    };
    let broken = dictionary! {"Type" => "Font", "Subtype" => "Type0"};
    let fonts = dictionary! {"F1" => font, "F3" => broken, "F2" => document.add_object(chinese)};
    let resources = dictionary! {"Font" => fonts, "XObject" => dictionary! {"X" => form}};
    let kids = pages.iter().map(|page| {
        let content = document.add_object(Stream::new(Dictionary::new(), (*page).into()));
        let page = dictionary! {"Type" => "Page", "Parent" => tree, "Contents" => content};
        document.add_object(page).into()
    });
    let mut node = dictionary! {"Type" => "Pages", "Kids" => kids.collect::<Vec<_>>()};
    node.set("Resources", resources);
    node.set("MediaBox", [0, 0, 595, 842].map(Into::into).to_vec());
    document.objects.insert(tree, node.into());
    let catalog = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    document.trailer.set("Root", catalog);
    document.compress();
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).expect("a PDF");
    bytes
}

pub async fn read(bytes: &[u8]) -> ToolOutput {
    let desk = Desk::with(json!({"files": {"max_file_mb": 1}}), vec![]);
    desk.put("file", bytes);
    desk.call("read_file", json!({"path": "file"})).await
}

#[tokio::test]
async fn a_pdf_is_read_by_page_and_a_blank_page_is_named() {
    let output = read(&pdf(&[HELLO, ""])).await;
    let blank = "--- page 2 ---\n[This page has no text and no picture.]";
    assert_eq!(output.text, format!("--- page 1 ---\nTotal: 1,200.50\n{blank}"));
    assert!(output.doubts.is_empty() && output.images.is_empty());
}

#[tokio::test]
async fn a_pdf_in_a_standard_chinese_font_is_read() {
    assert_eq!(read(&pdf(&["BT /F2 12 Tf <62A54EF70037> Tj ET"])).await.text, "报价7");
}

#[tokio::test]
async fn text_in_a_broken_font_is_a_doubt() {
    let output = read(&pdf(&[&format!("{HELLO} BT /F3 12 Tf 72 600 Td <62A5> Tj ET")])).await;
    assert!(output.text.contains("Total: 1,200.50"), "{output:?}");
    assert_eq!(output.doubts[0].message, "Page 1 of `file` is damaged.");
}

#[tokio::test]
async fn documents_are_searched_too() {
    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[HELLO]));
    desk.put("scan.pdf", pdf(&[SCAN]));
    desk.put("signed.pdf", pdf(&[SCAN, HELLO, SCAN, SCAN, ""]));
    desk.put("torn.pdf", "%PDF-1.5\n");
    let found = desk.text("search_files", json!({"pattern": "total"})).await;
    let (readable, unreadable) = found.rsplit_once('\n').unwrap();
    assert_eq!(
        readable,
        "a.pdf:1: page 1: Total: 1,200.50\nsigned.pdf:4: page 2: Total: 1,200.50\n[Not searched, \
         having no text to rely on: scan.pdf, signed.pdf (pages 1,3-4). read_file shows them.]"
    );
    assert!(unreadable.starts_with("[Not searched, being unreadable: torn.pdf (it is damaged"));
}

#[tokio::test]
async fn a_word_document_keeps_its_paragraphs_and_table_rows() {
    let cell = |text| format!("<w:tc><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>");
    let body = format!(
        "<w:p><w:r><w:t>R&amp;D 报</w:t></w:r><w:del><w:r><w:delText>old</w:delText></w:r></w:del>\
         <w:r><w:t>价</w:t></w:r></w:p>\
         <w:tbl><w:tr>{}{}</w:tr></w:tbl>",
        cell("Bolts"),
        cell("12")
    );
    assert_eq!(read(&docx(&body)).await.text, "R&D 报价\nBolts | 12");
}

#[tokio::test]
async fn a_workbook_is_read_and_queried() {
    let rows = row(2, "item", r#" t="str"><v>n</v"#) + &row(3, "a", "><v>1.234</v");
    let text = read(&xlsx(&rows)).await.text;
    assert_eq!(text, "--- sheet Notes ---\nRead me\n--- sheet Orders ---\nitem,n\na,1.234");

    let desk = Desk::new();
    desk.put("a.xlsx", xlsx(&rows));
    let sum = json!({"path": "a.xlsx", "sql": "SELECT sum(n) x FROM data"});
    assert_eq!(desk.text("query_table", sum.clone()).await, "x\n1.234");
    let unknown = desk.call("query_table", json!({"path": "a.xlsx", "sheet": "Sales"})).await;
    assert_refused(&unknown, "#Notes (Read me); #Orders (item, n)");
    desk.put("a.xlsx", xlsx(&(rows + &row(4, "b", "><f>B3*2</f"))));
    assert_refused(&desk.call("query_table", sum).await, "\"=B3*2\" (line 4)");
}

#[tokio::test]
async fn a_document_that_unpacks_without_bound_is_refused() {
    let filler = " ".repeat(4_100_000);
    let far = (1..40).map(|line| {
        format!(r#"<row><c r="A{line}"><v>1</v></c><c r="XFD{line}"><v>1</v></c></row>"#)
    });
    for bytes in [docx(&filler), pdf(&[&filler]), xlsx(&far.collect::<String>())] {
        assert_refused(&read(&bytes).await, "unpacks to more than");
    }
    assert_refused(&read(&pdf(&[&format!("{SCAN} /X Do")])).await, "contains itself");
}

#[tokio::test]
async fn a_damaged_document_fails_that_call_alone() {
    assert_refused(&read(b"%PDF-1.5\n1 0 obj").await, "damaged");
    let mut rng = fastrand::Rng::with_seed(5);
    for original in
        [pdf(&[HELLO]), docx("<w:p><w:t>a</w:t></w:p>"), xlsx(&row(1, "a", "")), DECK.to_vec()]
    {
        assert_refused(&read(&original[..original.len() / 8]).await, "cannot read");
        for _ in 0..40 {
            let mut bytes = original.clone();
            bytes[rng.usize(..original.len())] = rng.u8(..);
            let output = read(&bytes).await;
            assert!(output.ok || output.text.contains("cannot read"), "{}", output.text);
        }
    }
}

async fn read_lease(pages: &str) -> ToolOutput {
    let desk = Desk::new();
    desk.put("lease.pdf", LEASE);
    desk.call("read_file", json!({"path": "lease.pdf", "pages": pages})).await
}

#[tokio::test]
async fn a_pdf_that_chromium_printed_has_the_words_of_its_source() {
    let source = include_str!("../fixtures/lease.html");
    let paragraphs: Vec<_> = source.split("<p").skip(1).collect();
    let text = read_lease("1,3").await.text;
    let flowing = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    assert_eq!(paragraphs.len(), 3);
    // The last two stand side by side in columns.
    for paragraph in paragraphs {
        let words = paragraph.split(['>', '<']).nth(1).unwrap();
        assert!(flowing(&text).contains(&flowing(words)), "no `{words}` in: {text}");
    }
}

#[tokio::test]
async fn a_long_table_is_not_read_as_two_columns() {
    let rows =
        include_str!("../fixtures/balance.html").lines().filter(|line| line.contains("<tr>"));
    let cells = |row: &'static str| {
        Vec::from_iter(row.split("\">").skip(1).filter_map(|it| it.split('<').next()))
    };
    let expected = Vec::from_iter(rows.map(|row| cells(row).join(" | ")));

    let text = read(include_bytes!("../fixtures/balance.pdf")).await.text;

    assert_eq!(Vec::from_iter(text.lines()), expected);
}

#[tokio::test]
async fn a_table_keeps_each_row_on_one_line() {
    assert_eq!(
        read_lease("2").await.text,
        "--- page 2 ---\nCharge | 2031 | 2032\nBerth rent | 12,400 | 12,900\n\
         Shore power | 1,875 | 1,935\nRebates:\nWinter rebate | (310) | (295)\n\
         Total charges | 13,965 | 14,540\n[Pages 2 of 4.]"
    );
}

#[tokio::test]
async fn pages_are_chosen_as_people_write_them() {
    for pages in ["2-3", " 2 – 3 ", "3,2", "2,2-3"] {
        let text = read_lease(pages).await.text;
        assert!(
            text.starts_with("--- page 2 ---") && text.ends_with("[Pages 2-3 of 4.]"),
            "{text}"
        );
    }
    for (pages, cause) in [("5", "pages are 1 to 4"), ("0", "no page 0"), ("3-2", "69-70")] {
        assert_refused(&read_lease(pages).await, cause);
    }
    let desk = Desk::new();
    desk.put("a.txt", "text");
    assert_refused(&desk.call("read_file", json!({"path": "a.txt", "pages": 2})).await, "no pages");
}

#[tokio::test]
async fn a_hit_names_its_page_and_a_line_to_read_from() {
    let desk = Desk::new();
    desk.put("lease.pdf", LEASE);
    let found = desk.text("search_files", json!({"pattern": "shore power"})).await;
    assert!(found.starts_with("lease.pdf:9: page 2: Shore power | 1,875 | 1,935\n"), "{found}");
    assert!(found.contains("lease.pdf (page 4)"), "{found}");
    let line = desk.text("read_file", json!({"path": "lease.pdf", "offset": 9, "limit": 1})).await;
    assert!(
        line.starts_with("--- page 2, continued ---\nShore power | 1,875 | 1,935\n["),
        "{line}"
    );

    let broken = desk.text("search_files", json!({"pattern": "wharf road"})).await;
    assert!(broken.starts_with("lease.pdf:3: page 1: ") && broken.contains("Wharf Road"));
}

#[tokio::test]
async fn a_read_is_sized_by_the_window_and_stops_between_pages() {
    let line = "(Each party shall keep the information of the other in confidence) ' ";
    let page = format!("BT /F1 9 Tf 12 TL 72 800 Td {} ET", line.repeat(50));
    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[page.as_str(); 10]));
    let whole = desk.call_within(30_000, "read_file", json!({"path": "a.pdf"})).await.text;
    assert_eq!(whole.matches("in confidence").count(), 500);

    let part = desk.call_within(3_000, "read_file", json!({"path": "a.pdf"})).await.text;
    assert!(taskloom_protocol::text::estimate_tokens(&part) <= 3_000);
    assert!(part.ends_with("[Lines 1-102 of 510, on pages 1-2 of 10. For more, use offset=103.]"));
}

#[tokio::test]
async fn a_scanned_page_is_an_image_and_so_is_any_page_on_request() {
    let output = read_lease("3-4").await;
    let [scan] = &output.images[..] else { panic!("{output:?}") };
    assert_eq!(scan.name, "lease.pdf, page 4");
    assert!(output.text.contains("--- page 4 ---\n[This page has no text; it may be a scan.]"));
    let scan = pixels(scan);
    let inked: Vec<_> = scan.enumerate_pixels().filter(|(.., pixel)| pixel[0] < 100).collect();
    assert!(inked.len() > 1_000 && inked.iter().all(|(_, y, _)| *y < scan.height() / 3));

    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[HELLO]));
    let output = desk.call("read_file", json!({"path": "a.pdf", "image": true})).await;
    assert!(output.text.starts_with("Total: 1,200.50\n") && output.images.len() == 1);
}

#[tokio::test]
async fn scans_come_as_many_at_a_time_as_the_window_holds() {
    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[SCAN; 3]));
    let (mut names, mut offset) = (Vec::new(), Some(1));
    while let Some(at) = offset {
        let output = desk.call_within(1_000, "read_file", json!({"path": "a.pdf", "offset": at}));
        let output = output.await;
        let [image] = &output.images[..] else { panic!("{output:?}") };
        assert!(image.estimate_tokens() < 1_000);
        names.push(image.name.clone());
        offset = output.text.split_once("offset=").and_then(|(_, n)| n[..1].parse::<u32>().ok());
    }
    assert_eq!(names, ["a.pdf, page 1", "a.pdf, page 2", "a.pdf, page 3"]);
}

#[tokio::test]
async fn the_invisible_text_that_ocr_lays_over_a_scan_is_read() {
    let words = "The tenant shall keep the berth in good repair at all times";
    let output = read(&pdf(&[&format!("BT 3 Tr /F1 12 Tf 72 700 Td ({words}) Tj ET")])).await;
    assert_eq!((output.text.as_str(), output.images.len()), (words, 0));
}

#[tokio::test]
async fn garbled_text_is_flagged_on_each_page_that_has_it() {
    let line = "(8VceZWZTReV `W :_T`ca`cReZ`_ `W eYV 9Rc]Vj =R_eVc_ 9`]UZ_Xd 4`^aR_j) ' ";
    let page = format!("BT /F1 9 Tf 12 TL 72 800 Td {} ET", line.repeat(20));
    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[HELLO, &page, &page]));
    let output = desk.call("read_file", json!({"path": "a.pdf", "pages": "3"})).await;
    assert!(output.text.contains("may be garbled") && output.images.len() == 1, "{output:?}");
    let found = desk.text("search_files", json!({"pattern": "certificate"})).await;
    assert!(found.contains("a.pdf (pages 2-3)"), "{found}");
}

#[tokio::test]
async fn a_page_whose_content_is_lost_is_named_and_costs_no_other() {
    let mut document = Document::load_mem(&pdf(&[HELLO, HELLO])).unwrap();
    let content = document.get_page_contents(document.get_pages()[&2]);
    document.objects.remove(&content[0]);
    let mut bytes = b"\r\n".to_vec();
    document.save_to(&mut bytes).unwrap();
    let text = read(&bytes).await.text;
    assert!(text.contains("1,200.50\n--- page 2 ---\n[This page is damaged"), "{text}");
}

#[tokio::test]
async fn slides_come_in_their_order_with_tables_charts_and_notes() {
    assert_eq!(
        read(DECK).await.text.split_once("\n[Attached as an image: file, picture 1").unwrap().0,
        "--- page 1 ---\nR&D 计划\nNew pier\nby 2032\n[Notes]\nMention the budget.\n\
         --- page 2 ---\nFares\nRoute | Fare\nSkerry | 4.50\n[Chart]\nRiders\nMay | June\n120 | 340\n\
         --- page 3 ---\n[Picture 1]\n[Picture 1.]"
    );
}

#[tokio::test]
async fn html_is_read_as_its_text_or_as_its_markup() {
    let desk = Desk::new();
    desk.put("a.HTM", b"<meta charset=windows-1252><script>track()</script><p>Caf\xe9 <b>open</b>");
    let text = desk.text("read_file", json!({"path": "a.HTM"})).await;
    assert!(text.starts_with("Café open\n[") && !text.contains("track"), "{text}");
    let markup = desk.text("read_file", json!({"path": "a.HTM", "markup": true})).await;
    assert!(markup.ends_with("<p>Café <b>open</b>"), "{markup}");

    assert_eq!(desk.text("search_files", json!({"pattern": "é open"})).await, "a.HTM:1: Café open");
    let hidden = desk.text("search_files", json!({"pattern": "track"})).await;
    assert!(hidden.starts_with("No matches.") && hidden.contains("a.HTM. Use markup=true"));
    let found = desk.text("search_files", json!({"pattern": "track", "markup": true})).await;
    assert!(found.starts_with("a.HTM:1: <meta"), "{found}");
}

#[tokio::test]
async fn a_raised_suffix_stays_in_its_sentence() {
    let desk = Desk::new();
    let page = "BT /F1 10 Tf 72 700 Td (this 16) Tj 38 0 Td (day of August) Tj -38 -12 Td (2018) Tj ET \
                BT /F1 8.3 Tf 102 703.8 Td (th) Tj ET";
    desk.put("a.pdf", pdf(&[page]));
    let text = desk.text("read_file", json!({"path": "a.pdf"})).await;
    assert_eq!(text.replace(' ', ""), "this16thdayofAugust\n2018");
}

#[tokio::test]
async fn a_dash_for_an_empty_cell_is_no_minus_sign() {
    let desk = Desk::new();
    let row = "BT /F1 10 Tf 72 700 Td (Long-term debt) Tj 200 0 Td (-) Tj 60 0 Td (12) Tj 60 0 Td (-3) Tj ET";
    desk.put("a.pdf", pdf(&[row]));
    assert_eq!(desk.text("read_file", json!({"path": "a.pdf"})).await, "Long-term debt - 12 -3");
}
