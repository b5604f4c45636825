//! Rewrites an OpenDocument file so that comments are notes, and headers and footers paragraphs.

use std::collections::{HashMap, HashSet};

use super::{bullets, tabs, xml_tabs};
use crate::documents::notation::{BLACKED_OUT, LOWERED};
use crate::documents::packed::{
    Budget,
    archive::Archive,
    colours, office,
    pictures::Pictures,
    placement, shapes,
    sheets::ods::is_raised,
    xml::{Element, Node},
};

const CONTENT: &str = "content.xml";
const STYLES: &str = "styles.xml";

pub(super) fn rewrite(
    bytes: &[u8],
    mut budget: Budget,
    pictures: &mut Pictures,
    remarks: &mut String,
    charts: &mut Vec<bool>,
) -> Result<Vec<u8>, String> {
    let mut archive = office::open(bytes, budget)?;
    let mut edited = HashMap::<String, Element>::new();
    let mut margins = Vec::new();
    if archive.index_for_name(STYLES).is_some() {
        let mut styles = office::tree(&mut archive, STYLES)?;
        styles.visit(&mut keep_one_image);
        for master in styles.find_all("master-page") {
            pictures.expect(placement::pictures_in(master, &[], &mut archive, &mut budget)?);
        }
        margins = margins_in(&mut styles);
        edited.insert(STYLES.to_owned(), styles);
    }
    let mut content = office::tree(&mut archive, CONTENT)?;
    content.visit(&mut |element| {
        spell_out_chart(element, &mut archive, &mut budget);
        keep_one_image(element);
    });
    pictures.expect(placement::pictures_in(&content, &[], &mut archive, &mut budget)?);
    if !content.find_all("presentation").is_empty() {
        *charts = super::odp_looks::examine(
            &mut content,
            edited.get(STYLES).unwrap_or(&Element::default()),
        );
    } else {
        pictures.has_untold_looks = shapes::in_open_document(&content);
    }
    put_bars(&mut content);
    let named = colours::named_styles(&mut archive);
    let grounds = colours::grounds(&content, &named);
    for text in content.find_all("text") {
        *remarks += &colours::of_open_document(text, &grounds);
    }
    mark_subscripts(&mut content);
    xml_tabs::align_odt(&mut content, &named, &mut pictures.has_untold_looks);
    super::odp::mark_slides(&mut content, &grounds);
    let body = content.elements_mut().filter(|it| it.name() == "body");
    for text in body.flat_map(Element::elements_mut).filter(|it| it.name() == "text") {
        text.children.append(&mut margins);
    }
    edited.insert(CONTENT.to_owned(), content);
    let has_a_ground = edited.values().any(|tree| has_a_ground(tree, false));
    edited.values_mut().for_each(|tree| tree.visit(&mut |it| hide_camouflaged(it, has_a_ground)));
    edited.values_mut().for_each(|tree| tree.visit(&mut simplify));
    office::repack(&mut archive, &edited)
}

/// Puts a bar in the place of the black words on a black ground.
fn put_bars(content: &mut Element) {
    let is_bar = |style: &&Element| {
        let property = |name| style.child("text-properties")?.get(name);
        ["color", "background-color"].map(property) == [Some("#000000"); 2]
    };
    let styles = content.find_all("style").into_iter().filter(is_bar);
    let styles: HashSet<_> = styles.filter_map(|it| it.get("name")).map(str::to_owned).collect();
    content.visit(&mut |text| {
        let is_barred = text.get("style-name").is_some_and(|it| styles.contains(it));
        if is_barred && matches!(text.name(), "span" | "p") && text.child("span").is_none() {
            text.remove("style-name");
            text.children = vec![Node::Text(BLACKED_OUT.into())];
        }
    });
}

fn mark_subscripts(content: &mut Element) {
    let is_lowered = |style: &&Element| {
        let position = style.child("text-properties").and_then(|it| it.get("text-position"));
        position.is_some_and(|it| it.starts_with("sub") || it.starts_with('-'))
    };
    let styles = content.find_all("style").into_iter().filter(is_lowered);
    let styles: HashSet<_> = styles.filter_map(|it| it.get("name")).map(str::to_owned).collect();
    content.visit(&mut |span| {
        if span.name() == "span" && span.get("style-name").is_some_and(|it| styles.contains(it)) {
            span.children.insert(0, Node::Text(LOWERED[0].into()));
            span.children.push(Node::Text(LOWERED[1].into()));
        }
    });
}

/// A frame may have one picture in several formats, of which the last is the most usual.
fn keep_one_image(frame: &mut Element) {
    let is_preview = frame.child("table").is_some();
    let images = frame.elements().filter(|it| it.name() == "image");
    let kept =
        images.last().filter(|_| !is_preview).and_then(|it| it.get("href")).map(str::to_owned);
    if frame.name() == "frame" {
        frame.retain(|it| it.name() != "image" || it.get("href") == kept.as_deref());
    }
}

/// A chart keeps its titles and a table of its figures, and its preview is in no usual format.
fn spell_out_chart(
    frame: &mut Element,
    archive: &mut Archive<'_>,
    budget: &mut Budget,
) -> Option<()> {
    let folder = frame.child("object")?.get("href")?.trim_start_matches("./");
    let part = office::part(archive, &format!("{folder}/{CONTENT}")).ok()?;
    budget.spend(part.len() as u64).ok()?;
    let object = Element::parse(&String::from_utf8_lossy(&part)).ok()?;
    let chart = object.child("body")?.child("chart")?.child("chart")?;
    let mut text = Element::new("draw:text-box").with(Element::new("text:p").with_text("[Chart]"));
    let titles = chart.find_all("title").into_iter().filter_map(|title| title.child("p"));
    text.children.extend(titles.chain(chart.child("table")).cloned().map(Node::Element));
    // These hold the addresses of its cells.
    text.visit(&mut |element| element.retain(|child| child.name() != "g"));
    text.visit(&mut |cell| {
        if cell.get("value") == Some("NaN") {
            *cell = cell.sibling("table-cell");
        }
    });
    frame.children = vec![Node::Element(text)];
    Some(())
}

fn margins_in(styles: &mut Element) -> Vec<Node> {
    let mut nodes = Vec::new();
    let mut texts = HashSet::new();
    styles.visit(&mut |element| {
        let label = match element.name() {
            "header" | "header-first" | "header-left" => "[Header]",
            "footer" | "footer-first" | "footer-left" => "[Footer]",
            _ => return,
        };
        if is_shown(element) && !element.text().trim().is_empty() && texts.insert(element.text()) {
            nodes.push(Node::Element(Element::new("text:p").with_text(label)));
            // Their styles' names would now mean those of the body.
            element.visit(&mut |inner| inner.remove("style-name"));
            nodes.append(&mut element.children);
        }
    });
    nodes
}

/// Whether anything may be behind a text other than white paper and the text's own marker.
fn has_a_ground(element: &Element, is_in_use: bool) -> bool {
    let is_coloured = |it: &str| !matches!(it, "transparent" | "#ffffff");
    let is_in_use = is_in_use || element.name() == "style";
    element.name() == "presentation"
        || element.child("background-image").is_some_and(|it| it.get("href").is_some())
        || is_in_use && element.get("run-through") == Some("background")
        || is_in_use
            && matches!(element.get("fill"), Some("solid" | "gradient" | "bitmap"))
            && element.get("fill-color").is_none_or(is_coloured)
        || element.name() != "text-properties"
            && element.get("background-color").is_some_and(is_coloured)
        || element.elements().any(|child| has_a_ground(child, is_in_use))
}

fn hide_camouflaged(properties: &mut Element, has_a_ground: bool) {
    let marker = properties.get("background-color").filter(|it| *it != "transparent");
    let ground = marker.or((!has_a_ground).then_some("#ffffff"));
    if properties.name() == "text-properties"
        && ground.is_some()
        && properties.get("color") == ground
    {
        properties.set("text:display", "none");
    }
}

fn is_shown(element: &Element) -> bool {
    !matches!(element.get("display"), Some("none" | "false"))
}

fn simplify(element: &mut Element) {
    match element.name() {
        "text-properties" => restyle(element),
        // The words of a shape in a paragraph would run on from those before it.
        "p" | "span" => {
            let shapes = element.elements_mut().filter(|it| it.child("p").is_some());
            for shape in shapes.filter(|it| it.get("anchor-type").is_some()) {
                shape.retain(|it| matches!(it.name(), "p" | "list"));
                shape.rename("text-box");
                *shape = Element::new("draw:frame").with(std::mem::take(shape));
            }
        }
        "tab" => *element = element.sibling("span").with_text(tabs::MARK),
        "list-level-style-bullet" => bullets::keep_in_odt(element),
        "list-item" => bullets::mark_bare_item(element),
        "section" if !is_shown(element) => element.children.clear(),
        "annotation" => {
            let author = element.child("creator").map(|it| format!(", by {}", it.text()));
            let label = format!("[Comment{}]", author.unwrap_or_default());
            let mut body =
                Element::new("text:note-body").with(Element::new("text:p").with_text(label));
            element.retain(|child| matches!(child.name(), "p" | "list"));
            body.children.append(&mut element.children);
            *element = Element::new("text:note").with(body);
        }
        _ => {}
    }
}

fn restyle(properties: &mut Element) {
    properties.remove("font-weight");
    properties.remove("font-style");
    if let Some(position) = properties.get("text-position") {
        properties.set("fo:font-weight", if is_raised(position) { "bold" } else { "normal" });
    }
    if properties.get("display").is_some() {
        properties.set("fo:font-style", if is_shown(properties) { "normal" } else { "italic" });
    }
}
