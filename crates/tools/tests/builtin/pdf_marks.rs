//! What a PDF says by drawing: ticks, bars, charts and marks made by hand.

use lopdf::{Document, Object, dictionary};
use serde_json::json;
use taskloom_protocol::DoubtKind;

use crate::{
    documents::{pdf, read},
    pdf::{annotated, annotation, at, lines_from_top, text_of},
    support::Desk,
};

const FEE: &str = "BT /F1 10 Tf 72 500 Td (The fee is 900 euros) Tj ET ";

fn picture(place: &str) -> String {
    format!("q {place} cm BI /W 8 /H 8 /BPC 8 /CS /G ID {} EI Q ", "az".repeat(32))
}

/// A circle's path, to be stroked or filled.
fn ring(x: i32, y: i32, radius: i32) -> String {
    let quarters =
        "1 .55 .55 1 0 1 c -.55 1 -1 .55 -1 0 c -1 -.55 -.55 -1 0 -1 c .55 -1 1 -.55 1 0 c";
    format!("q {radius} 0 0 {radius} {x} {y} cm .1 w 1 0 m {quarters}")
}

async fn doubts_of(file: &[u8]) -> Vec<DoubtKind> {
    read(file).await.doubts.iter().map(|doubt| doubt.kind).collect()
}

#[tokio::test]
async fn a_printed_choice_is_read_however_it_is_ticked() {
    let labels = at(135.0, 500.0, "Yes") + &at(195.0, 500.0, "No");
    let empty = "120 498 10 10 re S";
    for boxes in [
        format!("{empty} 180 498 10 10 re S 182 500 6 6 re f"),
        format!("{empty} 180 498 10 10 re B"),
        format!("{empty} 0 .4 1 rg 180 498 10 10 re f 1 G 182 503 m 184 500 l 188 506 l S"),
        format!("{} S Q {} S Q {} f Q", ring(125, 503, 5), ring(185, 503, 5), ring(185, 503, 2)),
    ] {
        assert_eq!(text_of(&(labels.clone() + &boxes)).await, "☐ Yes ☒ No", "{boxes}");
    }
}

#[tokio::test]
async fn a_black_bar_is_told_and_what_it_hides_is_not() {
    let bar = "118 497 18 11 re f ";
    let removed = at(72.0, 500.0, "The fee is") + &at(138.0, 500.0, "euros");
    for page in [format!("{FEE}{bar}"), format!("{bar}{FEE}"), removed + bar] {
        assert_eq!(text_of(&page).await, "The fee is ████ euros", "{page}");
    }
    for ground in ["70 496 99 14 re f 1 g", "70 496 99 14 re f 1 g 71 497 97 12 re f 0 g"] {
        assert_eq!(text_of(&format!("{ground} {FEE}")).await, "The fee is 900 euros");
    }
}

#[tokio::test]
async fn what_text_cannot_tell_must_be_seen() {
    let bars = |paint: &str| {
        format!("100 300 30 40 re {paint} 150 300 30 90 re {paint} 200 300 30 65 re {paint}")
    };
    for drawing in [
        bars("f"),
        bars("S"),
        format!(".8 .87 .97 rg {}", bars("f")),
        "0 0 1 rg 100 340 80 10 re f 160 320 200 10 re f 320 300 50 10 re f".into(),
        "100 300 m 200 340 l 300 330 l 400 390 l S".into(),
        format!("{} S Q", ring(124, 503, 10)),
        "72 497 m 170 509 l S".into(),
        picture("19 0 0 12 115 497"),
    ] {
        let output = read(&pdf(&[&format!("{FEE}{drawing}")])).await;
        assert!(matches!(&output.images[..], [it] if !it.has_text), "{drawing}: {}", output.text);
    }
    assert!(!text_of(&(FEE.to_owned() + &picture("19 0 0 12 115 497"))).await.contains("900"));
}

#[tokio::test]
async fn a_logo_a_signature_a_rule_and_shading_are_no_doubt() {
    let logo = picture("500 0 0 80 40 750");
    let badge = "72 496 m 165 496 l 168 496 171 499 171 503 c 171 507 168 510 165 510 c 72 510 l \
        69 510 66 507 66 503 c 66 499 69 496 72 496 c S";
    let signature = "72 480 m 110 540 130 440 210 505 c S";
    let page = format!(".8 .9 1 rg 60 495 400 14 re f 60 467 400 14 re f 0 g {FEE}{logo}{badge}");
    let desk = Desk::new();
    let blank = picture("0 0 0 0 0 0") + "72 400 m 500 400 l S";
    let file = pdf(&[&page, &page, &blank, &format!("{FEE}{signature}")]);
    let output = desk.shown("a.pdf", file).await;
    let shown = Vec::from_iter(output.images.iter().map(|it| (it.name.as_str(), it.has_text)));
    assert_eq!(shown, [("a.pdf, part of page 1", true), ("a.pdf, part of page 4", true)]);
    assert_eq!(desk.call("search_files", json!({"pattern": "fee"})).await.doubts, []);
}

#[tokio::test]
async fn a_picture_of_blank_paper_is_no_scan_unless_it_has_a_word_on_it() {
    for has_ink in [false, true] {
        let mut paper = vec![250; 400 * 500];
        paper[40_000..40_120].iter_mut().step_by(6).filter(|_| has_ink).for_each(|it| *it = 0);
        let entries = dictionary! {
            "Subtype" => "Image", "Width" => 400, "Height" => 500, "BitsPerComponent" => 8,
            "ColorSpace" => "DeviceGray"
        };
        let page = format!("q 595 0 0 842 0 0 cm /X Do Q {FEE}");
        let mut document = Document::load_mem(&pdf(&[&page])).unwrap();
        // In place of the form.
        document.objects.insert((2, 0), lopdf::Stream::new(entries, paper).into());
        document.compress();
        let mut bytes = Vec::new();
        document.save_to(&mut bytes).unwrap();
        assert_eq!(read(&bytes).await.images.len(), usize::from(has_ink));
    }
}

#[tokio::test]
async fn annotations_that_leave_the_drawing_to_the_viewer_are_told() {
    let on_fee =
        |kind, entries| annotated(FEE, vec![annotation(kind, [116, 497, 134, 510], entries)]);
    let line = [116, 503, 134, 503].map(Object::from).to_vec();
    for (file, shown) in [
        (on_fee("Highlight", dictionary! {}), "euros\n[Highlighted: 900]"),
        (on_fee("Circle", dictionary! {}), "euros\n[Ringed: 900]"),
        (on_fee("Stamp", dictionary! {"Name" => "Expired"}), "euros\n[Stamp: Expired]"),
        (on_fee("Line", dictionary! {"L" => line.clone()}), "is ~~900~~ euros"),
        (on_fee("PolyLine", dictionary! {"Vertices" => line}), "is ~~900~~ euros"),
    ] {
        let text = read(&file).await.text;
        assert!(text.ends_with(shown), "{text}");
    }
    assert_eq!(doubts_of(&on_fee("Ink", dictionary! {})).await, [DoubtKind::Unread]);
}

#[tokio::test]
async fn a_list_gives_the_words_of_its_choice() {
    let option = |texts: [&str; 2]| Object::from(texts.map(Object::string_literal).to_vec());
    let options = vec![option(["G", "Gold"]), option(["T", "Tin"])];
    let list = dictionary! {"FT" => "Ch", "V" => Object::string_literal("T"), "Opt" => options};
    let file =
        annotated(&at(72.0, 500.0, "Plan"), vec![annotation("Widget", [99, 496, 200, 512], list)]);
    assert_eq!(read(&file).await.text, "Plan Tin");
}

#[tokio::test]
async fn a_cover_sheet_a_broken_picture_and_broken_content_are_doubts() {
    let edited = |edit: &dyn Fn(&mut Document)| {
        let mut document = Document::load_mem(&pdf(&[FEE, FEE])).unwrap();
        edit(&mut document);
        let mut bytes = Vec::new();
        document.save_to(&mut bytes).unwrap();
        bytes
    };
    let jpeg = "q 500 0 0 700 0 0 cm BI /W 80 /H 80 /BPC 8 /CS /G /F /DCT ID nothing EI Q";
    for file in [
        edited(&|it| it.catalog_mut().unwrap().set("Collection", dictionary! {})),
        edited(&|it| it.catalog_mut().unwrap().set("NeedsRendering", true)),
        edited(&|it| {
            let content = it.get_page_contents(it.get_pages()[&2])[0];
            let stream =
                lopdf::Stream::new(dictionary! {"Filter" => "FlateDecode"}, vec![0xff; 99]);
            it.objects.insert(content, stream.into());
        }),
        pdf(&[FEE, jpeg]),
    ] {
        assert_eq!(doubts_of(&file).await, [DoubtKind::Unread]);
    }
}

#[tokio::test]
async fn a_pleadings_line_numbers_are_no_part_of_its_sentences() {
    let lines = (1..=25).map(|it| {
        let y = 780.0 - 24.0 * f64::from(it);
        at(40.0, y, &it.to_string()) + &at(90.0, y, "days later the tenant paid")
    });
    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[&String::from_iter(lines), &lines_from_top(&["Signed"])]));
    let index = crate::quotes::index_of(&desk, "read_file", json!({"path": "a.pdf"})).await;
    assert!(index.find("the tenant paid days later").is_some());
    assert!(index.find("12 days later").is_none());
}
