//! Rewrites a DOCX file so that form fields, symbols, comments, headers and imported text are
//! ordinary runs and paragraphs.

use std::collections::{HashMap, HashSet};

use super::{
    bullets,
    numbering::{self, Styles},
    tabs, unseen, xml_tabs,
};
use crate::documents::{
    ZIP, colour, notation,
    packed::{
        self, Budget,
        archive::Archive,
        chart, colours,
        office::{self, Relationship},
        pictures::Pictures,
        placement, shapes, symbols,
        xml::{Element, Node},
    },
};

pub(super) fn rewrite(
    bytes: &[u8],
    mut budget: Budget,
    pictures: &mut Pictures,
    remarks: &mut String,
) -> Result<Vec<u8>, String> {
    let mut archive = office::open(bytes, budget)?;
    let main = office::main_part(&mut archive, "word/document.xml")?;
    let links = office::relationships(&mut archive, &main)?;
    let mut document = office::tree(&mut archive, &main)?;
    pictures.expect(placement::pictures_in(&document, &links, &mut archive, &mut budget)?);
    let mut edited = HashMap::new();
    let mut margins = Vec::new();
    let mut margin_texts = HashSet::new();
    let settings = links.iter().find(|link| link.kind == "settings");
    let settings = settings.map(|link| office::tree(&mut archive, &link.part)).transpose()?;
    let unused = unseen::unused_margins(&document, settings.as_ref());
    let mut has_backdrop = unseen::has_backdrop(&document);
    for Relationship { kind, part, .. } in links.iter().filter(|link| !unused.contains(&link.id)) {
        match kind.as_str() {
            "styles" | "numbering" | "footnotes" | "endnotes" => {
                edited.insert(part.clone(), office::tree(&mut archive, part)?);
            }
            "chart" => {
                let mut chart = office::tree(&mut archive, part)?;
                chart::show_values(&mut chart);
                edited.insert(part.clone(), chart);
            }
            "header" | "footer" | "comments" => {
                let mut margin = office::tree(&mut archive, part)?;
                let own_links = office::relationships(&mut archive, part)?;
                pictures.expect(placement::pictures_in(
                    &margin,
                    &own_links,
                    &mut archive,
                    &mut budget,
                )?);
                has_backdrop |= unseen::has_backdrop(&margin);
                margin.visit(&mut spell_out_word_art);
                if !margin.text().trim().is_empty() && margin_texts.insert(margin.text()) {
                    margins.push(as_paragraphs(margin));
                }
            }
            _ => {}
        }
    }

    let part_of = |kind: &str| edited.get(&links.iter().find(|link| link.kind == kind)?.part);
    let styles = Styles::of(part_of("styles"));
    unseen::hide_camouflaged(&mut document, &styles, !has_backdrop);
    pictures.has_untold_looks = shapes::in_office_xml(&document, "wsp");
    *remarks +=
        &colours::filled_cells(&document, ["tbl", "tr", "tc"], |it| shading(it.child("tcPr")?));
    *remarks += &colours::highlights(&document, &["t"], |it| mark(it, &styles));
    if let Some(lists) = part_of("numbering") {
        numbering::share_counters(&mut document, lists, &styles);
    }
    xml_tabs::align_docx(&mut document, &styles, &mut pictures.has_untold_looks);
    document.visit(&mut spell_out_word_art);
    let mut outcome = Ok(());
    document.visit(&mut |element| match element.name() {
        "body" => element.children.extend(margins.drain(..).map(Node::Element)),
        "altChunk" if outcome.is_ok() => {
            outcome = import(element, &links, &mut archive, &mut budget);
        }
        _ => {}
    });
    outcome?;
    edited.insert(main, document);
    edited.values_mut().for_each(|tree| tree.visit(&mut simplify));
    office::repack(&mut archive, &edited)
}

fn shading(properties: &Element) -> colour::Hue {
    colour::hue(properties.child("shd")?.get("fill")?)
}

/// What sets a run or a paragraph apart. A heading's style only adorns.
fn mark(element: &Element, styles: &Styles<'_>) -> colour::Hue {
    let own = element.child("rPr").or_else(|| element.child("pPr"))?;
    let named = Vec::from_iter(styles.chain(own.value_of("rStyle").or(own.value_of("pStyle"))));
    let is_heading = named.iter().any(|it| !it.find_all("outlineLvl").is_empty());
    let all = || [own].into_iter().chain(named.iter().flat_map(|it| it.elements()));
    if all().any(colours::is_unread) {
        return Some(colours::UNREAD);
    }
    let shown = || all().take(if is_heading { 1 } else { usize::MAX });
    let ground =
        shown().find_map(|it| it.value_of("highlight").map_or_else(|| shading(it), colour::hue));
    colour::mark(ground, shown().find_map(|it| it.value_of("color")).and_then(colour::hue))
        .or((is_heading && element.name() == "p").then_some(colours::HEADING))
}

/// A header, a footer or the comments, under a label, in a wrapper that a body can hold.
fn as_paragraphs(mut margin: Element) -> Element {
    margin.visit(&mut |element| {
        let label = match element.name() {
            "hdr" => Some("[Header]".to_owned()),
            "ftr" => Some("[Footer]".to_owned()),
            "comment" => {
                let author = element.get("author").map(|name| format!(", by {name}"));
                Some(format!("[{}{}]", comment_name(element), author.unwrap_or_default()))
            }
            "comments" => None,
            // These refer to the margin's own relationships, and would now get the body's.
            _ => return ["id", "embed", "link"].into_iter().for_each(|name| element.remove(name)),
        };
        let label = label.map(|label| Node::Element(paragraph(element, &label)));
        element.children.splice(..0, label);
        element.rename("customXml");
    });
    margin
}

fn comment_name(element: &Element) -> String {
    format!("Comment {}", element.get("id").unwrap_or_default())
}

fn paragraph(beside: &Element, text: &str) -> Element {
    beside.sibling("p").with(beside.sibling("r").with(beside.sibling("t").with_text(text)))
}

/// Replaces a reference to another file in the archive, which Word shows in place, by its text.
fn import(
    chunk: &mut Element,
    links: &[Relationship],
    archive: &mut Archive<'_>,
    budget: &mut Budget,
) -> Result<(), String> {
    let Some(link) = links.iter().find(|link| chunk.has_value(&link.id)) else { return Ok(()) };
    let bytes = office::part(archive, &link.part)?;
    budget.spend(bytes.len() as u64)?;
    // Halving the budget bounds how deeply documents can import each other, and how many.
    let share = if bytes.starts_with(ZIP) { budget.split_off_half() } else { *budget };
    let text = packed::imported_text(&link.part, &bytes, share)?;
    chunk.children = text.lines().map(|line| Node::Element(paragraph(chunk, line))).collect();
    chunk.rename("customXml");
    Ok(())
}

fn simplify(element: &mut Element) {
    element.retain(|child| !unseen::is_deleted(child));
    match element.name() {
        "rPr" => restyle(element),
        "r" => spell_out(element),
        "lvl" => bullets::keep_in_docx(element),
        "body" => join_drop_caps(element),
        "abstractNum" => numbering::mark_padded(element),
        _ => {}
    }
}

/// A paragraph's large first letter is stored as a paragraph of its own.
fn join_drop_caps(body: &mut Element) {
    let mut letter = Vec::new();
    for paragraph in body.elements_mut().filter(|it| it.name() == "p") {
        paragraph.children.splice(..0, letter.drain(..));
        let frame = paragraph.child("pPr").and_then(|properties| properties.child("framePr"));
        if frame.and_then(|frame| frame.get("dropCap")).is_some_and(|it| it != "none") {
            paragraph.retain(|child| child.name() != "pPr");
            letter.append(&mut paragraph.children);
        }
    }
}

fn restyle(properties: &mut Element) {
    properties.retain(|property| !matches!(property.name(), "b" | "i"));
    for property in properties.elements_mut() {
        let value = property.get("val").unwrap_or_default();
        // In half points. Less than this only adjusts a baseline.
        let is_lifted = value.parse().is_ok_and(|height: i32| height >= 6);
        match property.name() {
            "vanish" => property.rename("i"),
            "vertAlign" if value == "superscript" => *property = property.sibling("b"),
            "position" if is_lifted => *property = property.sibling("b"),
            _ => {}
        }
    }
}

/// A watermark such as "DRAFT" is a shape that has its words in an attribute.
fn spell_out_word_art(run: &mut Element) {
    let shapes = run.child("pict").map(|it| it.find_all("textpath")).unwrap_or_default();
    let words = Vec::from_iter(shapes.iter().filter_map(|it| it.get("string"))).join(" ");
    if run.name() == "r" && !words.is_empty() {
        run.children.push(Node::Element(run.sibling("t").with_text(words + " ")));
    }
}

/// Makes text of what else a run shows.
fn spell_out(run: &mut Element) {
    let fonts = run.child("rPr").and_then(|properties| properties.child("rFonts"));
    let font = fonts.and_then(|fonts| fonts.get("ascii")).unwrap_or_default().to_owned();
    let is_lowered = run.child("rPr").and_then(|it| it.value_of("vertAlign")) == Some("subscript");
    let mut children = Vec::new();
    for child in run.elements() {
        let shown: Option<String> = match child.name() {
            "t" => Some(child.text().chars().map(|it| symbols::in_font(&font, it)).collect()),
            "sym" => symbol(child).map(String::from),
            "tab" | "ptab" => Some(tabs::MARK.into()),
            "noBreakHyphen" => Some("-".into()),
            "commentReference" => Some(format!("[{}]", comment_name(child))),
            "ruby" => child.child("rubyBase").map(Element::text),
            "fldChar" => child.child("ffData").and_then(choice),
            _ => None,
        };
        let shown = shown.map(|text| if is_lowered { notation::lowered(&text) } else { text });
        let is_replaced = shown.is_some() && child.name() != "fldChar";
        children.extend(shown.map(|text| run.sibling("t").with_text(text)));
        children.extend((!is_replaced).then(|| child.clone()));
    }
    run.children = children.into_iter().map(Node::Element).collect();
}

fn symbol(element: &Element) -> Option<char> {
    let code = char::from_u32(u32::from_str_radix(element.get("char")?, 16).ok()?)?;
    Some(symbols::in_font(element.get("font").unwrap_or_default(), code))
}

/// What a tick box or a drop-down list of the old kind shows.
fn choice(field: &Element) -> Option<String> {
    if let Some(tick_box) = field.child("checkBox") {
        let state = tick_box.child("checked").or_else(|| tick_box.child("default"));
        let is_ticked =
            state.is_some_and(|it| !matches!(it.get("val"), Some("0" | "false" | "off")));
        return Some(notation::tick_box(is_ticked).into());
    }
    let list = field.child("ddList")?;
    let chosen = list.child("result").or_else(|| list.child("default"));
    let index = chosen.and_then(|it| it.get("val")?.parse().ok()).unwrap_or(0);
    let entry = list.elements().filter(|it| it.name() == "listEntry").nth(index)?;
    entry.get("val").map(str::to_owned)
}
