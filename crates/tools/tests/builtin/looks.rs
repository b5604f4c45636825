//! What a document says by its looks alone: subscripts, colours, and words that cannot be seen.

use std::io::Cursor;

use image::{GrayImage, ImageFormat};
use lopdf::{Document, Stream, dictionary};
use rust_xlsxwriter::{Color, Format, Workbook};
use taskloom_protocol::DoubtKind;

use crate::{
    documents::{docx, pdf, read, zip},
    office::docx_of_picture,
    pdf::{at, lines_from_top, text_of},
    support::Desk,
};

/// LibreOffice made each from `looks.fodt`.
const NOTES: [(&str, &[u8]); 4] = [
    ("looks.docx", include_bytes!("../fixtures/looks.docx")),
    ("looks.odt", include_bytes!("../fixtures/looks.odt")),
    ("looks.rtf", include_bytes!("../fixtures/looks.rtf")),
    ("looks.doc", include_bytes!("../fixtures/looks.doc")),
];
/// LibreOffice made each from `looks.fods`.
const BOOKS: [(&str, &[u8]); 3] = [
    ("looks.xlsx", include_bytes!("../fixtures/looks.xlsx")),
    ("looks.ods", include_bytes!("../fixtures/looks.ods")),
    ("looks.xls", include_bytes!("../fixtures/looks.xls")),
];
pub const STATUS: &str = "[Filled green: Valve under State]\n[Filled red: Pump under State]";

fn run(style: &str, text: &str) -> String {
    format!("<w:r><w:rPr>{style}</w:rPr><w:t xml:space='preserve'>{text}</w:t></w:r>")
}

#[tokio::test]
async fn a_subscript_lengthens_no_number() {
    for (name, bytes) in &NOTES[..3] {
        let text = read(bytes).await.text;
        assert!(text.contains("log_10 100 of CO2 and 101_2\n"), "{name}: {text}");
    }
    assert_eq!(read(NOTES[3].1).await.doubts[0].kind, DoubtKind::Unread);
    let page = "BT /F1 10 Tf 72 500 Td (log) Tj /F1 7 Tf -2 Ts (10) Tj /F1 10 Tf 0 Ts (100) Tj ET";
    assert_eq!(text_of(page).await, "log_10 100");
    let text = Desk::new().shown("a.html", "log<sub>10</sub>100 of CO<sub>2</sub>").await.text;
    assert!(text.starts_with("log_10 100 of CO2\n"), "{text}");
}

#[tokio::test]
async fn words_in_the_colour_of_their_ground_are_left_out_of_each_format() {
    for (name, bytes) in NOTES.iter().chain(&BOOKS) {
        let text = read(bytes).await.text;
        assert!(text.contains("Fee") && !text.contains("waived"), "{name}: {text}");
    }
}

#[tokio::test]
async fn a_black_marker_hides_black_words() {
    let rtf = br"{\rtf1{\colortbl;\red0\green0\blue0;\red255\green255\blue255;}Fee {\highlight1 9\'e900} or {\highlight1\cf2 none}}";
    assert_eq!(read(rtf).await.text, "Fee ████ or none");
    // The properties of the white word become those of a black one under a black marker.
    let mut doc = NOTES[3].1.to_vec();
    let white = b"\x42\x2a\x08\x70\x68\xff\xff\xff";
    let start = doc.windows(white.len()).position(|it| it == white).unwrap();
    doc[start..][..white.len()].copy_from_slice(b"\x0c\x2a\x01\x70\x68\0\0\0");
    assert!(read(&doc).await.text.ends_with("\nFee ████"));
}

#[tokio::test]
async fn a_books_hidden_words_are_left_out_and_its_marked_ones_named() {
    let book = |css: &str| {
        let page = r#"<html xmlns="http://www.w3.org/1999/xhtml"><head><link rel="stylesheet" href="a.css"/></head>
            <body><p>Fee <b hidden="hidden">not </b><b class="w">yet </b>due</p></body></html>"#;
        let package = r#"<package xmlns="http://www.idpf.org/2007/opf"><manifest>
            <item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>
            <spine><itemref idref="a"/></spine></package>"#;
        let container = r#"<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
            <rootfiles><rootfile full-path="a.opf"/></rootfiles></container>"#;
        zip(&[
            ("mimetype", "application/epub+zip"),
            ("META-INF/container.xml", container),
            ("a.opf", package),
            ("a.xhtml", page),
            ("a.css", css),
        ])
    };
    assert_eq!(read(&book(".w { color: white }")).await.text, "Fee due");
    assert_eq!(read(&book(".w { color: white } p { background: navy }")).await.text, "Fee yet due");
    let text = read(&book(".w { background: yellow }")).await.text;
    assert_eq!(text, "Fee yet due\n[Highlighted yellow: yet]");
}

/// LibreOffice made each from `survey.fodt`.
#[tokio::test]
async fn older_formats_tell_of_fills_markers_red_letters_and_bars() {
    let surveys: [&[u8]; 3] = [
        include_bytes!("../fixtures/survey.doc"),
        include_bytes!("../fixtures/survey.rtf"),
        include_bytes!("../fixtures/survey.odt"),
    ];
    let expected = format!(
        "Pay 900 € für März in ¤ to ████ or be late\nPart | State\nPump\nValve\nEnd\n{STATUS}\n\
         [Highlighted yellow: 900 € für März]\n[Highlighted by red letters: late]"
    );
    for bytes in surveys {
        let output = read(bytes).await;
        assert_eq!((&output.text, output.doubts.len()), (&expected, 0));
    }
}

#[tokio::test]
async fn a_marker_that_is_printed_into_a_pdf_is_named_and_a_decoration_is_not() {
    let page = |patches: &[(&str, i32)]| {
        let patch = |(colour, y): &(&str, i32)| format!("{colour} rg 70 {y} 90 13 re f 0 g ");
        let lines = lines_from_top(&["Rope 10", "Buoy 20", "Sail 30", "Oars 40", "Mast 50"]);
        String::from_iter(patches.iter().map(patch)) + &lines
    };
    let (red, yellow, green, blue) = ("1 .5 .5", "1 1 0", ".5 1 .5", ".5 .5 1");
    let text = text_of(&page(&[(red, 777), (green, 763), (yellow, 749)])).await;
    let lines = "50\n[Highlighted red: Rope 10]\n[Highlighted green: Buoy 20]\n[Highlighted yellow: Sail 30]";
    assert!(text.ends_with(lines), "{text}");
    for plain in [[(blue, 777), (blue, 749)], [(yellow, 763), (yellow, 735)]] {
        assert!(text_of(&page(&plain)).await.ends_with("Mast 50"), "{plain:?}");
    }
}

#[tokio::test]
async fn a_small_picture_of_words_is_not_told_by_the_text_and_a_signature_is() {
    let letters =
        |x: u32, y: u32| (10..24).contains(&y) && x % 12 < 8 && !(x + y).is_multiple_of(5);
    let stroke = |x: u32, y: u32| y.abs_diff(4 + (x % 50).abs_diff(25)) < 2;
    for (is_ink, is_told) in [(&letters as &dyn Fn(u32, u32) -> bool, false), (&stroke, true)] {
        let picture =
            GrayImage::from_fn(300, 40, |x, y| [if is_ink(x, y) { 0 } else { 255 }].into());
        let digits = String::from_iter(picture.iter().map(|it| format!("{it:02x}")));
        let inline = format!(
            "q 150 0 0 20 72 450 cm BI /W 300 /H 40 /BPC 8 /CS /G /F /AHx ID {digits}> EI Q "
        );
        let mut png = Cursor::new(Vec::new());
        picture.write_to(&mut png, ImageFormat::Png).unwrap();
        for file in
            [pdf(&[&(inline + &at(72.0, 500.0, "Fee"))]), docx_of_picture("a.png", png.get_ref())]
        {
            let output = read(&file).await;
            assert!(matches!(&output.images[..], [it] if it.has_text == is_told), "{output:?}");
        }
    }
}

#[tokio::test]
async fn cells_that_a_colour_sets_apart_are_named() {
    let row = |cells: [(&str, &str); 2]| {
        let cell = |(text, fill)| {
            format!(
                "<w:tc><w:tcPr><w:shd w:val='clear' w:fill='{fill}'/></w:tcPr><w:p>{}</w:p></w:tc>",
                run("", text)
            )
        };
        format!("<w:tr>{}</w:tr>", cells.map(cell).concat())
    };
    let rows = [
        [("Part", "4472C4"), ("State", "4472C4")],
        [("Pump", "D9E1F2"), ("", "FF0000")],
        [("Valve", "auto"), ("", "C6EFCE")],
    ];
    let text = read(&docx(&format!("<w:tbl>{}</w:tbl>", rows.map(row).concat()))).await.text;
    assert_eq!(text, format!("Part | State\nPump\nValve\n{STATUS}"));
    let page = "<table><tr bgcolor=blue><th>Part<th>State<tr><td>Pump<td bgcolor=red>x\
        <tr><td>Valve<td style='background: rgb(0, 160, 0)'>x</table>";
    assert!(Desk::new().shown("a.html", page).await.text.contains(STATUS));
    for (name, bytes) in BOOKS {
        let text = read(bytes).await.text;
        for words in ["illed green: Valve under State]", "illed red: Pump under State]", "✓"] {
            assert!(text.contains(words), "`{words}` in {name}: {text}");
        }
    }
}

#[tokio::test]
async fn highlighted_words_are_named_unless_they_are_hidden() {
    let marker = "<w:highlight w:val='yellow'/>";
    let runs = [
        run("", "Pay "),
        run(marker, "900 "),
        run(&format!("{marker}<w:vanish/>"), "old "),
        run(marker, "euros"),
    ];
    let text = read(&docx(&format!("<w:p>{}</w:p>", runs.concat()))).await.text;
    assert_eq!(text, "Pay 900 euros\n[Highlighted yellow: 900 euros]");
    let red = docx(&format!("<w:p>{}</w:p>", run("<w:color w:val='C00000'/>", "Late")));
    assert_eq!(read(&red).await.text, "Late\n[Highlighted by red letters: Late]");
    let text = Desk::new().shown("a.html", "<p>Pay <mark>900</mark></p>").await.text;
    assert!(text.starts_with("Pay 900\n[Highlighted yellow: 900]"), "{text}");
}

pub fn deck(shapes: &[String]) -> Vec<u8> {
    let links = |kind: &str, target: &str| {
        format!(
            r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
            <Relationship Id="a" Target="{target}"
            Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"/></Relationships>"#
        )
    };
    let list = "<presentation xmlns='http://schemas.openxmlformats.org/presentationml/2006/main'>\
        <sldIdLst><sldId id='a'/></sldIdLst></presentation>";
    let white = "<bg><bgPr><solidFill><srgbClr val='FFFFFF'/></solidFill></bgPr></bg>";
    zip(&[
        ("_rels/.rels", links("officeDocument", "ppt/presentation.xml")),
        ("ppt/presentation.xml", list.into()),
        ("ppt/_rels/presentation.xml.rels", links("slide", "a.xml")),
        ("ppt/a.xml", format!("<sld>{white}<spTree>{}</spTree></sld>", shapes.concat())),
    ])
}

/// In points, standing on one line.
fn shape(left: i64, height: i64, fill: &str, runs: &str) -> String {
    let [x, y, cx, cy] = [left, 400 - height, 40, height].map(|it| it * 12_700);
    format!(
        "<sp><spPr><xfrm><off x='{x}' y='{y}'/><ext cx='{cx}' cy='{cy}'/></xfrm><{fill}/></spPr><txBody><p>{runs}</p></txBody></sp>"
    )
}

#[tokio::test]
async fn a_slides_white_words_need_a_ground_and_its_loose_bars_are_a_doubt() {
    let runs = "<r><t>Fee</t></r><r><rPr><solidFill><srgbClr val='FFFFFF'/></solidFill></rPr><t> waived</t></r>";
    for (left, text) in [(200, "Fee"), (10, "Fee waived")] {
        let file = deck(&[shape(left, 90, "solidFill", ""), shape(0, 50, "noFill", runs)]);
        assert_eq!(read(&file).await.text, text);
    }
    for (heights, doubts) in [([50, 90, 70], 1), ([50, 50, 50], 0)] {
        let bars = [0, 1, 2].map(|it| shape(60 * it as i64, heights[it], "solidFill", ""));
        assert_eq!(read(&deck(&bars)).await.doubts.len(), doubts);
    }
}

#[tokio::test]
async fn a_pie_of_loose_shapes_in_a_word_file_is_a_doubt() {
    let slice = "<wsp><spPr><prstGeom prst='pie'/><solidFill/></spPr></wsp>";
    for (count, doubts) in [(0, 0), (1, 1), (2, 1)] {
        let body = format!(
            "<w:p>{}<w:r><w:drawing>{}</w:drawing></w:r></w:p>",
            run("", "Shares"),
            slice.repeat(count)
        );
        assert_eq!(read(&docx(&body)).await.doubts.len(), doubts);
    }
}

#[tokio::test]
async fn a_large_workbook_keeps_its_formats_and_its_columns() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    let rate = Format::new().set_num_format("0.00%");
    sheet.write_row(0, 0, ["Note", "Loan", "Rate"]).unwrap();
    // Long texts make it large at little cost, and the formulas' results are in the sheet itself.
    for row in 1..=60 {
        sheet.write(row, 1, format!("L{row}")).unwrap();
        sheet.write_with_format(row, 2, 0.045, &rate).unwrap();
        sheet.write_formula(row, 3, &*format!("=1{}", " ".repeat(200_000))).unwrap();
    }
    sheet.write_blank(60, 0, &Format::new().set_background_color(Color::Red)).unwrap();
    let output = Desk::new().shown("a.xlsx", book.save_to_buffer().unwrap()).await;
    let rows = String::from_iter((1..=60).map(|row| format!(",L{row},4.50%,0\n")));
    let end = "[On Sheet1, filled red: L60 under Note]";
    assert_eq!(output.text, format!("--- sheet Sheet1 ---\nNote,Loan,Rate\n{rows}{end}"));
    assert_eq!(output.doubts, []);
}

#[tokio::test]
async fn a_wavy_or_dashed_line_strikes_words() {
    let words = at(72.0, 500.0, "Pay") + &at(100.0, 500.0, "9000") + &at(130.0, 500.0, "now");
    let wave =
        String::from_iter((1..12).map(|it| format!("{} {} l ", 100 + 2 * it, 502 + it % 2 * 2)));
    let dashes = String::from_iter(
        (0..4).map(|it| format!("{} 503 m {} 503 l S ", 99 + 7 * it, 102 + 7 * it)),
    );
    for line in [format!("100 502 m {wave} S"), dashes, "[2 2] 0 d 100 503 m 122 503 l S".into()] {
        assert_eq!(text_of(&(words.clone() + &line)).await, "Pay ~~9000~~ now", "{line}");
    }
}

#[tokio::test]
async fn a_stacked_fraction_stays_in_its_line_and_a_sum_is_no_fraction() {
    let stack = at(101.0, 505.0, "1") + &at(101.0, 493.0, "2") + "100 503 m 107.6 503 l S ";
    let line = at(74.0, 500.0, "Add 3") + &at(111.0, 500.0, "cups");
    assert_eq!(text_of(&(line + &stack)).await, "Add 3 1/2 cups");
    assert_eq!(text_of(&stack).await, "1\n2");
}

#[tokio::test]
async fn a_file_that_is_attached_to_a_pdf_is_read_or_is_a_doubt() {
    let with = |name: &str, content: &[u8]| {
        let mut document = Document::load_mem(&pdf(&[&at(72.0, 500.0, "See the annex")])).unwrap();
        let stream = document.add_object(Stream::new(dictionary! {}, content.to_vec()));
        let name = lopdf::Object::string_literal(name);
        document.add_object(dictionary! {"F" => name, "EF" => dictionary! {"F" => stream}});
        let mut bytes = Vec::new();
        document.save_to(&mut bytes).unwrap();
        bytes
    };
    let output = read(&with("annex.pdf", &pdf(&[&at(72.0, 500.0, "Fee: 900")]))).await;
    assert_eq!(output.text, "See the annex\n[The attached file annex.pdf:]\nFee: 900\n[Its end.]");
    assert_eq!(output.doubts, []);
    assert_eq!(read(&with("a.bin", b"\0\x01\0\x02\0\0\0")).await.doubts[0].kind, DoubtKind::Unread);
    assert_eq!(read(&with("print.joboptions", b"<< >>")).await.text, "See the annex");
}

#[tokio::test]
async fn a_picture_of_a_tables_rules_is_no_scan() {
    let page = |is_ink: fn(usize, usize) -> bool| {
        let pixels = (0..120 * 120).map(|it| if is_ink(it % 120, it / 120) { "00" } else { "ff" });
        let picture =
            format!("BI /W 120 /H 120 /BPC 8 /CS /G /F /AHx ID {}> EI", String::from_iter(pixels));
        pdf(&[&format!("q 595 0 0 842 0 0 cm {picture} Q {}", at(72.0, 500.0, "Fee"))])
    };
    assert!(read(&page(|x, y| x % 20 == 5 || y % 20 == 5)).await.images.is_empty());
    assert_eq!(read(&page(|x, y| x % 20 < 5 && y % 20 == 5)).await.images.len(), 1);
    assert_eq!(read(&page(|x, y| x % 30 < 20 && y > x / 30 * 20)).await.images.len(), 1);
    // The outlines of three bars, with no print between them.
    let bars = |x, y| {
        let top = 10 + x / 40 * 30;
        (top..=110).contains(&y) && (x % 40 == 5 || x % 40 == 25)
            || (y == top || y == 110) && (5..=25).contains(&(x % 40))
    };
    assert_eq!(read(&page(bars)).await.images.len(), 1);
}

#[tokio::test]
async fn members_of_one_name_are_all_kept() {
    let mut file =
        zip(&[("a.txt", "one"), ("b.txt", "two"), ("c.txt", "three"), ("d.csv", "four")]);
    for start in 0..file.len() - 5 {
        if file[start + 1..].starts_with(b".txt") {
            file[start] = b'a';
        }
    }
    let desk = Desk::new();
    desk.put("a.zip", file);
    let found =
        desk.text("search_files", serde_json::json!({"pattern": "^(one|two|three|four)$"})).await;
    let lines = ["3-a.txt:1: two", "4-a.txt:1: one", "a.txt:1: three", "d.csv:1: four"];
    assert_eq!(found, lines.map(|it| format!("a.zip/{it}")).join("\n"));
}

#[tokio::test]
async fn a_number_that_only_red_shows_as_negative_has_its_sign() {
    let (mut book, format) = (Workbook::new(), Format::new().set_num_format("0.00;[Red]0.00"));
    book.add_worksheet().write_row_with_format(0, 0, [5, -5], &format).unwrap();
    assert_eq!(
        read(&book.save_to_buffer().unwrap()).await.text,
        "--- sheet Sheet1 ---\n5.00,-5.00"
    );
}
