//! Words keep their columns where no table holds them: between tabs, on a slide and in a CSS grid.

use crate::{
    documents::{docx, read},
    html,
    looks::deck,
};

#[tokio::test]
async fn tab_stops_make_columns_ticks_stay_ticks_and_a_headings_colour_is_not_told() {
    let files: [&[u8]; 4] = [
        include_bytes!("../fixtures/columns.docx"),
        include_bytes!("../fixtures/columns.doc"),
        include_bytes!("../fixtures/columns.odt"),
        include_bytes!("../fixtures/columns.rtf"),
    ];
    let start = "Berth account\nItem | Owed | Paid\nRope | 10\nSail | | 25\n| | Signed\n";
    for file in files {
        let output = read(file).await;
        let text = &output.text;
        assert!(text.starts_with(start) && !text.contains("Highlighted"), "{text}");
        assert!(text.contains("☑ Power\n") && text.contains("☐ Fuel\n"), "{text}");
        assert_eq!(output.doubts, []);
    }
    assert!(read(files[2]).await.text.ends_with("\n☑ Power\n☐ Fuel\n  i. moor"));
}

fn typed(lines: &str) -> Vec<u8> {
    let paragraph = |line: &str| {
        format!("<w:p><w:r><w:t>{}</w:t></w:r></w:p>", line.replace('\t', "</w:t><w:tab/><w:t>"))
    };
    docx(&String::from_iter(lines.lines().map(paragraph)))
}

#[tokio::test]
async fn tabs_that_indent_or_only_fill_make_no_blank_cells() {
    for (lines, shown) in [
        ("1.\tRent\n(a)\tis due\n\tmonthly", "1. Rent\n(a) is due\n monthly"),
        ("Note:\tnone", "Note: none"),
        ("Oar\t\t\t4\nHarbour dues\t75", "Oar | 4\nHarbour dues | 75"),
        ("OWNER\t\t\t\tSKIPPER\n\t\t\t\tSigned", "OWNER | SKIPPER\n| Signed"),
        ("Item\tIn\tOut\nMay\nOar\t\t4", "Item | In | Out\nMay\nOar | | 4"),
    ] {
        let output = read(&typed(lines)).await;
        assert_eq!((output.text.as_str(), &output.doubts[..]), (shown, &[][..]));
    }
}

#[tokio::test]
async fn a_figure_between_two_columns_of_tabs_is_a_doubt() {
    assert_eq!(read(&typed("Item\t\tIn\t\tOut\nOar\t\t\t4")).await.doubts.len(), 1);
}

#[tokio::test]
async fn a_slides_lists_stay_under_their_headings() {
    let shape = |x: i32, y: i32, lines: &str| {
        let [x, y] = [x, y].map(|it| it * 12_700);
        let lines = String::from_iter(lines.lines().map(|it| format!("<p><r><t>{it}</t></r></p>")));
        format!(
            "<sp><spPr><xfrm><off x='{x}' y='{y}'/><ext cx='3000000' cy='500000'/></xfrm></spPr>\
             <txBody>{lines}</txBody></sp>"
        )
    };
    for (left, right, shown) in
        [("Rope\nSail", "Oar", "Keep\nRope\nSail\nSell\nOar"), ("", "Oar", "Keep | Sell\n| Oar")]
    {
        let heads = [shape(20, 100, "Keep"), shape(300, 100, "Sell")];
        let lists = [shape(20, 140, left), shape(300, 140, right)];
        assert_eq!(read(&deck(&[heads, lists].concat())).await.text, shown);
    }
}

#[tokio::test]
async fn a_css_grid_keeps_its_blank_cells() {
    let [head, row] = ["<p>Item<p>In<p>Out</p>", "<p>Oar<p><p>4</p>"];
    let rows = format!("<div>{head}</div><div>{row}</div>");
    for (css, body) in [
        (
            "main { display: grid; grid-template-columns: 2fr repeat(2, minmax(0, 1fr)) }",
            format!("{head}{row}"),
        ),
        (
            "main { display: grid; grid-template-columns: 1fr 1fr 1fr } div { display: contents }",
            rows.clone(),
        ),
        (
            "div { display: grid; grid-template-columns: 1fr 1fr 1fr } p:empty { display: none } p:last-child { grid-column: 3 }",
            rows.clone(),
        ),
        ("div { display: flex } p { flex: 1 }", rows),
    ] {
        let text = html::text_of(&format!("<style>{css}</style><main>{body}</main>")).await;
        assert_eq!(text, "Item | In | Out\nOar | | 4", "{css}");
    }
}

#[tokio::test]
async fn one_tab_passes_the_columns_whose_stops_its_paragraph_lacks() {
    let line = |stops: &[u32], words: &str| {
        let stops = String::from_iter(stops.iter().map(|it| format!("<w:tab w:pos='{it}'/>")));
        let words = words.replace('\t', "</w:t><w:tab/><w:t>");
        format!("<w:p><w:pPr><w:tabs>{stops}</w:tabs></w:pPr><w:r><w:t>{words}</w:t></w:r></w:p>")
    };
    let body =
        line(&[3000, 6000], "Item\tIn\tOut") + &line(&[6000], "Oar\t4") + &line(&[3000], "Sail\t9");
    assert_eq!(read(&docx(&body)).await.text, "Item | In | Out\nOar | | 4\nSail | 9");
}

#[tokio::test]
async fn stops_come_from_named_styles_and_need_only_be_near_their_headings() {
    let by_text_edit = b"{\\rtf1\\pard\\tx2880\\tx5760 Item\tIn\tOut\\\n\\pard\\tx5900 Oar\t4\\\n\
        \\pard\\tx3000 Sail\t9\\\nJune\\\n\\pard\\tx5900 Rope\t7}";
    let files: [&[u8]; 5] = [
        include_bytes!("../fixtures/stops.doc"),
        include_bytes!("../fixtures/stops.docx"),
        include_bytes!("../fixtures/stops.odt"),
        include_bytes!("../fixtures/stops.rtf"),
        by_text_edit,
    ];
    for file in files {
        let output = read(file).await;
        assert_eq!(output.text, "Item | In | Out\nOar | | 4\nSail | 9\nJune\nRope | | 7");
        assert_eq!(output.doubts, []);
    }
}

#[tokio::test]
async fn a_list_a_remark_and_an_indent_keep_the_columns_of_tabs() {
    let text = "Item | In | Out\n1. Oar | | 4\n2. Sail | 9\n\
        The next two came in late, and were paid for out of what was left of last year's grant.\n\
        Rope | | 7\n";
    let files: [(&[u8], _); 4] = [
        (include_bytes!("../fixtures/ledger.docx"), ("| | Signed", 0)),
        (include_bytes!("../fixtures/ledger.odt"), ("| | Signed", 0)),
        (include_bytes!("../fixtures/ledger.rtf"), ("| | Signed", 0)),
        (include_bytes!("../fixtures/ledger.doc"), ("Signed", 1)),
    ];
    for (file, (end, doubts)) in files {
        let output = read(file).await;
        assert!(output.text.ends_with(&format!("{text}{end}")), "{}", output.text);
        assert_eq!(output.doubts.len(), doubts);
    }
}

#[tokio::test]
async fn a_label_that_may_run_past_its_stop_is_a_doubt() {
    for (label, doubts) in [("Oar", 0), ("An oar, with its lock and a spare blade", 1)] {
        let rtf =
            format!(r"{{\rtf1\pard\tx3000\tx6000 Item\tab In\tab Out\par {label}\tab 4\par}}");
        assert_eq!(read(rtf.as_bytes()).await.doubts.len(), doubts);
    }
}

#[tokio::test]
async fn placeholders_of_one_type_each_have_their_own_place() {
    let text = read(include_bytes!("../fixtures/choices.pptx")).await.text;
    assert_eq!(text, "Gear\nKeep\nRope\nSail\nSell\nOar\nMast");
}
