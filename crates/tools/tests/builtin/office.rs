//! Word files and workbooks read as a person sees them.

use rust_xlsxwriter::{Format, Workbook};
use serde_json::json;
use taskloom_protocol::DoubtKind;

use crate::{
    documents::{docx, read, zip},
    images::pixels,
    quotes::{index_of, place},
    support::Desk,
};

/// LibreOffice made each from `memo.fodt`.
const MEMOS: [(&str, &[u8]); 4] = [
    ("memo.docx", include_bytes!("../fixtures/memo.docx")),
    ("memo.doc", include_bytes!("../fixtures/memo.doc")),
    ("memo.odt", include_bytes!("../fixtures/memo.odt")),
    ("memo.rtf", include_bytes!("../fixtures/memo.rtf")),
];
const LINKS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn memos() -> Desk {
    let desk = Desk::new();
    MEMOS.iter().for_each(|(name, bytes)| desk.put(name, bytes));
    desk
}

/// A Word file with one more part, which its body knows as `x`.
pub fn docx_with(body: &str, kind: &str, name: &str, content: &[u8]) -> Vec<u8> {
    let document = format!(
        r#"<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" xmlns:r="{LINKS}">
        <w:body>{body}</w:body></w:document>"#
    );
    let links = format!(
        r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
        <Relationship Id="x" Type="{LINKS}/{kind}" Target="{name}"/></Relationships>"#
    );
    zip(&[
        ("word/document.xml", document.as_bytes()),
        ("word/_rels/document.xml.rels", links.as_bytes()),
        (&format!("word/{name}"), content),
    ])
}

pub fn png() -> Vec<u8> {
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(300, 200).write_to(&mut png, image::ImageFormat::Png).expect("a PNG");
    png.into_inner()
}

pub fn docx_of_picture(name: &str, file: &[u8]) -> Vec<u8> {
    let body = r#"<w:p><w:r><w:drawing><a:blip r:embed="x"/></w:drawing></w:r></w:p>"#;
    docx_with(body, "image", name, file)
}

#[tokio::test]
async fn each_format_of_a_memo_says_the_same() {
    let desk = memos();
    for (name, _) in MEMOS {
        let text = desk.text("read_file", json!({"path": name})).await;
        for words in [
            "7. Berths\n  7.1 The tenant may ~~not~~ sublet.\n  7.2 Rent is due in ~~90~~30 days.\n\
             The fee is $250^1 a month.\nNotice takes 14 days.\nKeys cost 12 euros.[^1]\n",
            "Site | Ordered | Shipped\nNorth | 11 | ~~9~~12\nSouth, none ordered | [merged left] | 32\n",
            "[^1]: Paid back on return.",
            "Ask for the tariff.",
            "Skerry Ferries, file 4471",
        ] {
            assert_eq!(text.matches(words).count(), 1, "`{words}` in {name}: {text}");
        }
    }
}

#[tokio::test]
async fn struck_and_hidden_words_are_no_quote() {
    let desk = memos();
    desk.put(
        "memo.html",
        "<style>.old { text-decoration: line-through }</style><p>The tenant may <strike>not</strike> \
         sublet. Rent is due in <span class=old>90</span>30 days. The fee is $250<sup>1</sup> a \
         month<span style='display: none'>, or 200 if pressed</span>. Keys cost 12 euros. Power is",
    );
    for name in MEMOS.map(|(name, _)| name).into_iter().chain(["memo.html"]) {
        let index = index_of(&desk, "read_file", json!({"path": name})).await;
        for quote in
            ["may sublet", "may ~~not~~ sublet", "due in 30 days", "is $250", "euros. Power"]
        {
            assert_eq!(place(&index, quote), Some((name, None)), "{quote}");
        }
        for quote in ["may not sublet", "due in 90", "90", "9030 days", "$2501", "200 if pressed"] {
            assert_eq!(place(&index, quote), None, "{quote} in {name}");
        }
    }
}

#[tokio::test]
async fn a_word_table_is_a_table_in_sql() {
    let desk = memos();
    for (name, _) in MEMOS {
        let sql = format!("SELECT sum(Ordered) a, sum(Shipped) b FROM '{name}#1'");
        assert_eq!(desk.text("query_table", json!({"sql": sql})).await, "a,b\n11,44");
    }
}

#[tokio::test]
async fn form_fields_and_symbols_are_spelled_out() {
    let field = |data: &str| {
        format!(
            r#"<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>
            <w:r><w:instrText>FORM</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>"#
        )
    };
    let entries = r#"<w:listEntry w:val="Gold"/><w:listEntry w:val="Tin"/>"#;
    let runs = [
        field(r#"<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>"#),
        field("<w:checkBox><w:checked/></w:checkBox>"),
        field(&format!(r#"<w:ddList><w:result w:val="1"/>{entries}</w:ddList>"#)),
        r#"<w:r><w:sym w:font="Symbol" w:char="F02D"/><w:t>20</w:t><w:noBreakHyphen/></w:r>"#
            .into(),
        r#"<w:r><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>m</w:t></w:r>"#.into(),
        r#"<w:r><w:sym w:font="Wingdings" w:char="F0FC"/></w:r>"#.into(),
    ];
    assert_eq!(read(&docx(&format!("<w:p>{}</w:p>", runs.concat()))).await.text, "☐☒Tin−20-μ✓");
}

#[tokio::test]
async fn text_that_a_word_file_imports_is_read_in_its_place() {
    let body = r#"<w:altChunk r:id="x"/><w:p><w:r><w:t>After</w:t></w:r></w:p>"#;
    let inner = docx("<w:p><w:r><w:t>Fee: 40</w:t></w:r></w:p>");
    for (name, content) in
        [("a.html", &b"<p>Fee: <b>40</b>"[..]), ("a.docx", &inner), ("a.rtf", br"{\rtf1 Fee: 40}")]
    {
        assert_eq!(read(&docx_with(body, "aFChunk", name, content)).await.text, "Fee: 40\nAfter");
    }
}

#[tokio::test]
async fn a_picture_in_a_word_file_is_shown_or_is_a_doubt() {
    let shown = read(&docx_of_picture("a.png", &png())).await;
    assert_eq!(shown.images[0].name, "file, picture 1");
    assert_eq!(pixels(&shown.images[0]).dimensions(), (300, 200));
    assert_eq!(shown.doubts, []);

    let unshown = read(&docx_of_picture("a.emf", b"\x01\0\0\0 EMF")).await;
    assert_eq!(Vec::from_iter(unshown.doubts.iter().map(|it| it.kind)), [DoubtKind::Unread]);
}

#[tokio::test]
async fn an_epub_is_read_in_the_order_of_its_spine() {
    let container = r#"<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>
        <rootfile full-path="book.opf"/></rootfiles></container>"#;
    let package = r#"<package xmlns="http://www.idpf.org/2007/opf"><manifest>
        <item id="a" href="a.xhtml" media-type="application/xhtml+xml"/>
        <item id="b" href="b.xhtml" media-type="application/xhtml+xml"/></manifest>
        <spine><itemref idref="b"/><itemref idref="a"/></spine></package>"#;
    let page =
        |body| format!(r#"<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>"#);
    let book = zip(&[
        ("mimetype", "application/epub+zip"),
        ("META-INF/container.xml", container),
        ("book.opf", package),
        (
            "a.xhtml",
            &page(r#"<link href="a%20b.css"/><p><i>Second</i> <del>draft</del> €75<b>3</b></p>"#),
        ),
        ("a b.css", "b { font-size: 0.6em; position: relative; top: -0.3em }"),
        (
            "b.xhtml",
            &page(
                "<p><b>First</b><sup>2</sup> <input type='checkbox' checked=''/></p><table><tr><th>Fee</th><th>Tax</th></tr><tr><td/><td>9</td></tr></table>",
            ),
        ),
    ]);
    assert_eq!(read(&book).await.text, "First^2 ☒\nFee | Tax\n| 9\nSecond ~~draft~~ €75^3");
    let desk = Desk::new();
    desk.put("a.epub", book);
    assert_eq!(desk.rows("a.epub").await, "Fee,Tax\nNULL,9");
}

#[tokio::test]
async fn a_workbook_is_read_with_its_cells_formats() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().set_name("Loans").unwrap();
    for (column, (value, format)) in
        (0..).zip([(0.045, "0.00%"), (900.0, "[$€-2]0"), (2134.0, "00000")])
    {
        sheet
            .write_number_with_format(0, column, value, &Format::new().set_num_format(format))
            .unwrap();
    }
    sheet.write_string_with_format(0, 3, "paid", &Format::new().set_font_strikethrough()).unwrap();
    book.add_worksheet().set_name("Old").unwrap().set_hidden(true).write(0, 0, 1).unwrap();
    assert_eq!(
        read(&book.save_to_buffer().unwrap()).await.text,
        "--- sheet Loans ---\n4.50%,€900,02134,~~paid~~\n[The sheet Old is hidden. SQL can read it.]"
    );
}

#[tokio::test]
async fn merged_cells_of_a_web_page_keep_their_columns() {
    let desk = Desk::new();
    desk.put(
        "a.html",
        "<table><tr><td rowspan=2>a<td>b<td>c<tr><td>d<td>e<tr><td colspan=2>f<td>g",
    );
    let text = desk.text("read_file", json!({"path": "a.html"})).await;
    assert!(
        text.starts_with("a | b | c\n[merged above] | d | e\nf | [merged left] | g\n"),
        "{text}"
    );
}

#[tokio::test]
async fn a_deed_has_its_legal_numbers_and_its_letterhead_and_nothing_camouflaged() {
    let output = read(include_bytes!("../fixtures/deed.docx")).await;
    for words in [
        "A9 visible TINY\nA10 name: ████\n",
        "\nRope | 3 | 12.50\n",
        "Acme | 2030 ¦ 10; 2031 ¦ 20\n",
        "Article I Sale\n  Section 1.01 Goods\n    (a) new\n      (i) boxed\n  Section 1.02 Price\n\
         plain between\nArticle II Law\n  Section 2.01 Ohio\n",
    ] {
        assert!(output.text.contains(words), "`{words}` in: {}", output.text);
    }
    // The second is the letterhead, which a model that takes no images can do without.
    assert_eq!(Vec::from_iter(output.images.iter().map(|it| it.has_text)), [false, true]);
}

#[tokio::test]
async fn white_words_are_left_out_unless_they_stand_on_something() {
    let rtf = |ground: &str| {
        let colours = r"{\colortbl;\red0\green0\blue0;\red255\green255\blue255;}";
        format!(r"{{\rtf1{colours}\pard{ground} Fee {{\cf2 not }}\cf2 yet \cf1 due}}").into_bytes()
    };
    let odt = |ground: &str| {
        let spaces = ["office", "style", "text"]
            .map(|it| format!("xmlns:{it}='urn:oasis:names:tc:opendocument:xmlns:{it}:1.0' "));
        let content = format!(
            "<office:document-content {} xmlns:fo='urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0'>\
             <office:automatic-styles><style:style style:name='w' style:family='text'>\
             <style:text-properties fo:color='#ffffff' {ground}/></style:style></office:automatic-styles>\
             <office:body><office:text><text:p>Fee <text:span text:style-name='w'>not yet </text:span>due\
             </text:p></office:text></office:body></office:document-content>",
            spaces.concat()
        );
        zip(&[("mimetype", "application/vnd.oasis.opendocument.text"), ("content.xml", &content)])
    };
    for file in [rtf(""), odt("")] {
        assert_eq!(read(&file).await.text, "Fee due");
    }
    assert_eq!(read(&rtf(r"\cbpat1")).await.text, "Fee not yet due");
    let marked = read(&odt("fo:background-color='#000080'")).await.text;
    assert_eq!(marked, "Fee not yet due\n[Highlighted blue: not yet]");
}

#[tokio::test]
async fn an_object_in_an_old_word_file_is_a_doubt() {
    assert_eq!(read(MEMOS[1].1).await.doubts, []);
    let mut file = cfb::CompoundFile::open(std::io::Cursor::new(MEMOS[1].1.to_vec())).unwrap();
    file.create_storage_all("ObjectPool/_1").unwrap();
    assert_eq!(read(file.into_inner().get_ref()).await.doubts[0].kind, DoubtKind::Unread);
}
