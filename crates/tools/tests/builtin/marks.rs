//! Which words a colour marks, and the legends and shapes that a text cannot tell.

use lopdf::dictionary;
use rust_xlsxwriter::{Format, FormatScript, Workbook};

use crate::{
    documents::{docx, pdf, read},
    pdf::{annotated, annotation, at, lines_from_top, text_of},
    support::Desk,
};

macro_rules! fixtures {
    ($($name:literal),+) => {
        [$(($name, &include_bytes!(concat!("../fixtures/", $name))[..])),+]
    };
}

#[tokio::test]
async fn a_marked_answer_is_placed_and_colours_of_styles_and_paragraphs_are_told() {
    let lines = "\n[Highlighted yellow: No] after \"Insured? Yes No Fenced? Yes\"\n\
        [Highlighted by red letters: Invoice]\n[Highlighted by green letters: roof]\n\
        [Highlighted orange: Parking]";
    for (name, bytes) in fixtures!("answers.docx", "answers.doc", "answers.odt", "answers.rtf") {
        let output = read(bytes).await;
        assert!(output.text.ends_with(lines), "{name}: {}", output.text);
        // A shape that has words is read, and is no drawing.
        assert!(output.text.contains("Note") && output.doubts.is_empty(), "{name}: {output:?}");
    }
    let page = "<p>Yes No<p>Yes <font color=green>No</font> <s style='color: red'>Maybe</s>";
    let text = Desk::new().shown("a.html", page).await.text;
    assert!(text.contains("~~\n[Highlighted by green letters: No] after \"Yes No Yes\"\n[This"));
}

#[tokio::test]
async fn a_pdfs_coloured_letters_are_told_and_its_struck_words_are_never_repeated() {
    let prose = lines_from_top(&["The tenant keeps the flat and the garden in order."]);
    let red = format!("1 0 0 rg {}{}", at(72.0, 500.0, "9000"), at(100.0, 500.0, "late"));
    let page = format!("{prose}{red}72 503 m 94 503 l S");
    assert!(text_of(&page).await.ends_with("~~9000~~ late\n[Highlighted by red letters: late]"));
    let marker = annotation("Highlight", [70, 497, 120, 510], dictionary! {});
    let text = read(&annotated(&page, vec![marker])).await.text;
    assert!(text.ends_with("\n[Highlighted: late]"), "{text}");
}

#[tokio::test]
async fn a_legend_of_untold_looks_is_a_doubt_or_a_picture() {
    for (sentence, is_legend) in [
        ("Figures in bold are estimates.", true),
        ("My answers are below in blue.", true),
        ("Shaded rows do not apply.", true),
        ("Underline the option that applies.", true),
        ("The van is available in blue.", false),
        ("Blue Cross is the insurer.", false),
    ] {
        let word = read(&docx(&format!("<w:p><w:r><w:t>{sentence}</w:t></w:r></w:p>"))).await;
        assert_eq!(word.doubts.len(), usize::from(is_legend), "{sentence}");
        let paged = read(&pdf(&[&at(72.0, 500.0, "Fee"), &at(72.0, 500.0, sentence)])).await;
        let unseen = paged.images.iter().filter(|it| !it.has_text).count();
        assert_eq!((unseen, paged.doubts.len()), (2 * usize::from(is_legend), 0), "{sentence}");
    }
    let told = "Blue cells are booked.<table><tr><td>Room<td>May<tr><td>A<td bgcolor=blue></table>";
    assert_eq!(Desk::new().shown("a.html", told).await.doubts, []);
}

#[tokio::test]
async fn a_drawn_ring_or_chart_is_a_doubt() {
    for (name, bytes) in fixtures!("ring.docx", "ring.doc", "ring.odt", "ring.rtf") {
        assert_eq!(read(bytes).await.doubts.len(), 1, "{name}");
    }
    for (labels, doubts) in [("<text>A</text><text>B</text>", 1), ("", 0)] {
        let page = format!("Shares<svg><rect height=5 /><rect height=9 />{labels}</svg>");
        assert_eq!(Desk::new().shown("a.html", page).await.doubts.len(), doubts);
    }
}

#[tokio::test]
async fn a_schedule_has_its_grey_cells_and_not_a_number_that_its_format_hides() {
    for (name, bytes) in fixtures!("schedule.xlsx", "schedule.xls", "schedule.ods") {
        let output = read(bytes).await;
        let is_right = output.text.contains("\nDig\nRoof\n")
            && output.text.ends_with("illed grey: Dig under May; Dig under June]");
        // It also has a ring.
        assert!(is_right && output.doubts.len() == 1, "{name}: {output:?}");
    }
}

#[tokio::test]
async fn a_cell_that_is_raised_whole_is_marked() {
    let (mut book, raised) =
        (Workbook::new(), Format::new().set_font_script(FormatScript::Superscript));
    book.add_worksheet().write(0, 0, 250).unwrap().write_with_format(0, 1, 1, &raised).unwrap();
    assert!(read(&book.save_to_buffer().unwrap()).await.text.ends_with("\n250,^1"));
    // Each font's record gets the mark of a superscript.
    let mut old = fixtures!("schedule.xls")[0].1.to_vec();
    for start in 0..old.len() - 14 {
        if matches!(old[start..], [0x31, 0, _, 0, 200, 0, ..]) {
            old[start + 12] = 1;
        }
    }
    assert!(read(&old).await.text.contains("\n^Task,^May,^June\n"));
}

#[tokio::test]
async fn a_slide_has_its_numbers_and_not_what_lies_beside_it() {
    for (name, bytes) in fixtures!("steps.pptx", "steps.ppt", "steps.odp") {
        let text = read(bytes).await.text;
        let has_numbers = text.contains("3. Repeat") || text.contains("numbered, from 1 on");
        assert!(has_numbers && !text.contains("OFFSLIDE"), "{name}: {text}");
        assert!(text.ends_with("[Highlighted by green letters: Audit]"), "{name}: {text}");
    }
}

#[tokio::test]
async fn an_old_watermark_and_a_sheets_header_and_chart_are_told() {
    assert_eq!(read(fixtures!("void.doc")[0].1).await.text, "Fee due\n[WordArt: VOID]");
    let lines = "June,340\n[Header or footer of Riders: Not audited]\n\
        [Chart of cells on Riders: Up since the new pier]";
    for (name, bytes) in fixtures!("riders.xls", "riders.ods") {
        let output = read(bytes).await;
        assert!(output.text.ends_with(lines) && output.doubts.is_empty(), "{name}: {output:?}");
    }
}
