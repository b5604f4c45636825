//! Workbooks in each format.

use crate::{documents::zip, support::Desk};

/// LibreOffice made the last two from the first.
pub const BOOKS: [(&str, &[u8]); 3] = [
    ("book.xlsx", include_bytes!("../fixtures/book.xlsx")),
    ("book.xls", include_bytes!("../fixtures/book.xls")),
    ("book.ods", include_bytes!("../fixtures/book.ods")),
];

#[tokio::test]
async fn each_format_of_a_workbook_says_the_same() {
    for (name, bytes) in BOOKS {
        let desk = Desk::new();
        let output = desk.shown(name, bytes).await;
        for words in [
            "neg,\"(1,234.50)\"\n",
            "pct,4.50%\n",
            "~~Sail~~,",
            ",~~30~~,",
            "[Comment on Orders!C2: Excludes VAT]",
            "[The sheet Orders has hidden rows or columns. SQL reads them too.]",
        ] {
            assert!(output.text.contains(words), "`{words}` in {name}: {}", output.text);
        }
        assert!(!output.text.contains("HIDDENROW") && output.images.len() == 1, "{output:?}");
        let rows = "Item,Cost,Price,Rate\nRope,1,10,0.1\nHIDDENROW,2,20,0.1\nOar,4,40,0.3";
        assert_eq!(desk.rows(&format!("{name}#Orders")).await, rows, "{name}");
    }
}

#[tokio::test]
async fn a_tick_in_a_font_of_symbols_is_a_tick() {
    assert!(Desk::new().shown("a.xlsx", BOOKS[0].1).await.text.contains("wingtick,✓\n"));
}

pub const OLD_STOCK: &[u8] = include_bytes!("../fixtures/stock.xls");

/// LibreOffice made each from `stock.fods`.
#[tokio::test]
async fn a_cells_parts_keep_their_looks_and_a_conditional_format_is_told_or_doubted() {
    let books: [(&[u8], _); 3] = [
        (include_bytes!("../fixtures/stock.xlsx"), Some("less than 10")),
        (include_bytes!("../fixtures/stock.ods"), Some("<10")),
        (OLD_STOCK, None),
    ];
    for (bytes, condition) in books {
        let output = crate::documents::read(bytes).await;
        for words in
            ["Rope,3,log_10 100\nBuoy,40,Pay ~~90~~30\n", "by red letters: Chain under Note]"]
        {
            assert!(output.text.contains(words), "{}", output.text);
        }
        let rule =
            output.text.split_once("[On Rules, a cell of A1:A2 is filled red where the value is ");
        assert_eq!(rule.and_then(|(_, rest)| rest.strip_suffix(']')), condition);
        assert_eq!(output.doubts.len(), usize::from(condition.is_none()));
    }
}

/// No free program writes one, so this follows [MS-XLSB].
#[tokio::test]
async fn a_binary_workbook_is_read_and_queried() {
    let record = |kind: u16, fields: &[&[u8]]| {
        let kind =
            if kind < 128 { vec![kind as u8] } else { vec![kind as u8 | 128, (kind >> 7) as u8] };
        [kind, vec![fields.concat().len() as u8], fields.concat()].concat()
    };
    let text = |text: &str| {
        let units = text.encode_utf16().flat_map(u16::to_le_bytes);
        Vec::from_iter((text.len() as u32).to_le_bytes().into_iter().chain(units))
    };
    let row = |index: u8| record(0, &[&[index, 0, 0, 0], &[0; 13]]);
    let cell = |kind, column: u8, style: u8, value: &[u8]| {
        record(kind, &[&[column, 0, 0, 0, style, 0, 0, 0], value])
    };
    let sheet = [
        record(148, &[&[0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0]]),
        record(145, &[]),
        row(0),
        cell(6, 0, 0, &text("Loan")),
        cell(6, 1, 0, &text("Rate")),
        row(1),
        cell(6, 0, 0, &text("Boat")),
        cell(5, 1, 1, &0.045_f64.to_le_bytes()),
        record(146, &[]),
    ];
    let style = |format: u8| record(47, &[&[0, 0, format], &[0; 13]]);
    let styles = [record(617, &[&[2, 0, 0, 0]]), style(0), style(10), record(618, &[])];
    let book =
        [record(156, &[&[0; 8], &text("a"), &text("Loans")]), record(144, &[]), record(132, &[])];
    let links = |kind: &str, target: &str| {
        format!(
            r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
            <Relationship Id="a" Target="{target}"
            Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"/></Relationships>"#
        )
        .into_bytes()
    };
    let mut parts = vec![
        ("_rels/.rels", links("officeDocument", "xl/workbook.bin")),
        ("xl/_rels/workbook.bin.rels", links("worksheet", "worksheets/a.bin")),
        ("xl/workbook.bin", book.concat()),
        ("xl/worksheets/a.bin", sheet.concat()),
        ("xl/styles.bin", styles.concat()),
    ];
    let desk = Desk::new();
    let output = desk.shown("a.xlsb", zip(&parts)).await;
    assert_eq!(
        (&*output.text, output.doubts.len()),
        ("--- sheet Loans ---\nLoan,Rate\nBoat,4.50%", 0)
    );
    assert_eq!(desk.rows("a.xlsb").await, "Loan,Rate\nBoat,0.045");

    let white_font = record(43, &[&[0; 16], &[255; 4]]);
    let rule = |formula: &[u8]| record(463, &[&[0; 42], formula]);
    let (stripes, limit) = (rule(&[0x42, 0, 8, 0]), rule(&[0x1e, 10, 0]));
    let no_fill = record(45, &[&[0; 12]]);
    for (part, more, doubts) in
        [(4, [white_font, no_fill].concat(), 1), (3, limit, 1), (3, stripes, 0)]
    {
        let mut parts = parts.clone();
        parts[part].1.extend(more);
        assert_eq!(Desk::new().shown("a.xlsb", zip(&parts)).await.doubts.len(), doubts);
    }

    let struck_font = record(43, &[&[0, 0, 8, 0]]);
    parts[4].1.extend(struck_font);
    let comment =
        [record(635, &[&[0; 4], &[1, 0, 0, 0], &[0; 12]]), record(637, &[&[0], &text("Net")])];
    parts.push(("xl/worksheets/_rels/a.bin.rels", links("comments", "../comments.bin")));
    parts.push(("xl/comments.bin", comment.concat()));
    let output = desk.shown("b.xlsb", zip(&parts)).await;
    assert!(
        output.text.ends_with("[Comment on Loans!A2: Net]") && output.doubts.len() == 1,
        "{output:?}"
    );
}

#[tokio::test]
async fn a_large_workbook_keeps_its_comments_and_hides_its_hidden_sheets() {
    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet().set_name("Loans").unwrap();
    sheet
        .write(0, 0, 1)
        .unwrap()
        .insert_note(0, 0, &rust_xlsxwriter::Note::new("Net").add_author_prefix(false))
        .unwrap();
    book.add_worksheet().set_name("Old").unwrap().set_hidden(true).write(0, 0, 2).unwrap();
    let mut file =
        zip::ZipWriter::new_append(std::io::Cursor::new(book.save_to_buffer().unwrap())).unwrap();
    file.start_file("filler.xml", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut file, &vec![b' '; 11_000_000]).unwrap();
    let text = Desk::new().shown("a.xlsx", file.finish().unwrap().into_inner()).await.text;
    let end = "\n1\n[The sheet Old is hidden. SQL can read it.]\n[Comment on Loans!A1: Net]";
    assert!(text == format!("--- sheet Loans ---{end}"), "{text}");
}

#[tokio::test]
async fn a_merged_cell_does_not_read_as_a_blank_one() {
    let (mut book, plain) = (rust_xlsxwriter::Workbook::new(), rust_xlsxwriter::Format::new());
    let sheet = book.add_worksheet();
    sheet.write_row(0, 0, ["Dock", "May", "June"]).unwrap();
    sheet.merge_range(1, 0, 2, 0, "North", &plain).unwrap();
    sheet.merge_range(1, 1, 1, 2, "closed", &plain).unwrap();
    sheet.write(2, 2, 4).unwrap().write(3, 1, 9).unwrap();
    let text = Desk::new().shown("a.xlsx", book.save_to_buffer().unwrap()).await.text;
    assert!(text.ends_with("\nNorth,closed,[merged left]\n[merged above],,4\n,9"), "{text}");
}

#[tokio::test]
async fn a_format_may_have_a_symbol_without_quotes() {
    let mut book = rust_xlsxwriter::Workbook::new();
    let format = rust_xlsxwriter::Format::new().set_num_format("▲0.0%;▼0.0%\" é\"");
    book.add_worksheet().write_row_with_format(0, 0, [0.125, -0.2], &format).unwrap();
    let text = Desk::new().shown("a.xlsx", book.save_to_buffer().unwrap()).await.text;
    assert!(text.ends_with("\n▲12.5%,▼20.0% é"), "{text}");
}

/// LibreOffice made the last two from the first.
#[tokio::test]
async fn a_part_of_a_cell_that_is_struck_or_raised_is_not_joined_to_its_figure() {
    let books: [(_, &[u8]); 3] = [
        ("a.xlsx", include_bytes!("../fixtures/prices.xlsx")),
        ("a.xls", include_bytes!("../fixtures/prices.xls")),
        ("a.ods", include_bytes!("../fixtures/prices.ods")),
    ];
    for (name, bytes) in books {
        let desk = Desk::new();
        let text = desk.shown(name, bytes).await.text;
        assert!(text.contains("Oar,~~120~~ 99,-3.4%\nSail,250^1,"), "{name}: {text}");
        assert!(text.to_lowercase().contains("filled grey: sail under due"), "{name}: {text}");
        let rows = desk.rows(name).await;
        assert!(rows.contains("Oar,99,") && rows.contains("Sail,250^1,"), "{name}: {rows}");
    }
}
