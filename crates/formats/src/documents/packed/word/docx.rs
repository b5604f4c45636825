//! Rewrites a DOCX file so that form fields, symbols, comments, headers and imported text are
//! ordinary runs and paragraphs.

use std::collections::{HashMap, HashSet};

use crate::documents::{
    ZIP, notation,
    packed::{
        self, Budget,
        archive::Archive,
        office::{self, Relationship},
        symbols,
        xml::{Element, Node},
    },
};

pub(super) fn rewrite(bytes: &[u8], mut budget: Budget) -> Result<Vec<u8>, String> {
    let mut archive = office::open(bytes, budget)?;
    let main = office::main_part(&mut archive, "word/document.xml")?;
    let links = office::relationships(&mut archive, &main)?;
    let mut document = office::tree(&mut archive, &main)?;
    let mut edited = HashMap::new();
    let mut margins = Vec::new();
    let mut margin_texts = HashSet::new();
    for Relationship { kind, part, .. } in &links {
        match kind.as_str() {
            "styles" | "numbering" | "footnotes" | "endnotes" => {
                edited.insert(part.clone(), office::tree(&mut archive, part)?);
            }
            "header" | "footer" | "comments" => {
                let margin = office::tree(&mut archive, part)?;
                if !margin.text().trim().is_empty() && margin_texts.insert(margin.text()) {
                    margins.push(as_paragraphs(margin));
                }
            }
            _ => {}
        }
    }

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
    match element.name() {
        "rPr" => restyle(element),
        "r" => spell_out(element),
        "lvl" => keep_tick(element),
        "body" => join_drop_caps(element),
        // A row that was deleted with changes tracked.
        "tbl" => element.retain(|row| row.child("trPr").is_none_or(|it| it.child("del").is_none())),
        _ => {}
    }
}

/// A bullet that is a tick says something, so it becomes a number that is written as that tick.
fn keep_tick(level: &mut Element) {
    let fonts = level.child("rPr").and_then(|properties| properties.child("rFonts"));
    let font = fonts.and_then(|fonts| fonts.get("ascii")).unwrap_or_default();
    let bullet = level.child("lvlText").and_then(|text| text.get("val")?.chars().next());
    let bullet = bullet.map(|bullet| symbols::in_font(font, bullet));
    let Some(tick) = bullet.filter(|bullet| "☐☑☒✓✔✗✘".contains(*bullet)) else {
        return;
    };
    for property in level.elements_mut() {
        match property.name() {
            "numFmt" => property.set_value("decimal"),
            "lvlText" => property.set_value(&tick.to_string()),
            _ => {}
        }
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

/// Makes text of what else a run shows.
fn spell_out(run: &mut Element) {
    let fonts = run.child("rPr").and_then(|properties| properties.child("rFonts"));
    let font = fonts.and_then(|fonts| fonts.get("ascii")).unwrap_or_default().to_owned();
    let mut children = Vec::new();
    for child in run.elements() {
        let shown = match child.name() {
            "t" => Some(child.text().chars().map(|it| symbols::in_font(&font, it)).collect()),
            "sym" => symbol(child).map(String::from),
            "noBreakHyphen" => Some("-".into()),
            "commentReference" => Some(format!("[{}]", comment_name(child))),
            "ruby" => child.child("rubyBase").map(Element::text),
            "fldChar" => child.child("ffData").and_then(choice),
            _ => None,
        };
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
