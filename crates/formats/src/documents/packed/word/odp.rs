//! Rewrites an OpenDocument presentation so that its text tells where each slide starts.

use std::collections::{HashMap, HashSet};

use crate::documents::{
    Document, Format, Page, notation,
    packed::{
        colours::{self, Grounds},
        xml::{Element, Node},
    },
};

const SLIDE_START: &str = "\u{e001}\n";

pub(super) fn mark_slides(content: &mut Element, grounds: &Grounds) {
    let is_hiding = |style: &&Element| {
        style.child("drawing-page-properties").and_then(|it| it.get("visibility")) == Some("hidden")
    };
    let hiding = content.find_all("style").into_iter().filter(is_hiding);
    let hiding: HashSet<_> = hiding.filter_map(|it| it.get("name")).map(str::to_owned).collect();
    content.visit(&mut |element| match element.name() {
        "page" => {
            let is_hidden = element.get("style-name").is_some_and(|it| hiding.contains(it));
            let notice = if is_hidden { notation::HIDDEN_SLIDE } else { "" };
            let remarks = connectors(element) + &colours::of_open_document(element, grounds);
            element.children.extend(remarks.lines().map(|line| frame(line, "")));
            // anydoc puts titles first.
            let starts = [SLIDE_START, notice].map(|line| frame(line.trim_end(), "title"));
            element.children.splice(..0, starts);
        }
        "notes" => {
            element.retain(|frame| frame.get("class").is_none_or(|class| class == "notes"));
            if !element.text().trim().is_empty() {
                element.children.insert(0, frame("[Notes]", ""));
            }
        }
        _ => {}
    });
}

fn frame(line: &str, class: &str) -> Node {
    let text = Element::new("draw:text-box").with(Element::new("text:p").with_text(line));
    let mut frame = Element::new("draw:frame").with(text);
    frame.set("presentation:class", class);
    Node::Element(frame)
}

fn connectors(slide: &Element) -> String {
    let shapes = ["custom-shape", "frame", "rect", "ellipse"].map(|kind| slide.find_all(kind));
    let shapes: HashMap<_, _> =
        shapes.into_iter().flatten().filter_map(|it| Some((it.get("id")?, it))).collect();
    let line = |connector: &Element| {
        let label = |end| {
            let lines = shapes.get(connector.get(end)?)?.find_all("p");
            Some(Vec::from_iter(lines.into_iter().map(Element::text)).join(" "))
        };
        Some(notation::connector(&label("start-shape")?, "—", &label("end-shape")?))
    };
    slide.find_all("connector").into_iter().filter_map(line).collect()
}

/// Cuts the text at the marks. Each picture belongs to the first slide that has it.
pub(super) fn into_slides(mut document: Document) -> Document {
    let text = document.pages.remove(0).text;
    let mut slides = Vec::from_iter(text.split(SLIDE_START).skip(1));
    slides.extend(slides.is_empty().then_some(text.as_str()));
    for (number, picture) in (1..).zip(&mut document.pages) {
        let marks = [']', ':'].map(|end| format!("[Picture {number}{end}"));
        let has_it = |slide: &&str| marks.iter().any(|mark| slide.contains(mark));
        picture.slide = Some(1 + slides.iter().position(has_it).unwrap_or(0));
    }
    let slides = slides.into_iter().map(|text| Page::of_sound_text(text.to_owned()));
    Document::paged(Format::Slides, slides.chain(document.pages).collect())
}
