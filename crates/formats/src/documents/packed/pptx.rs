//! A presentation's text, a page for each slide, with its charts, diagrams and speaker's notes.

use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

use super::{
    Budget,
    archive::{Archive, part},
    damaged, markup,
};
use crate::documents::Page;

pub(super) const PRESENTATION: &str = "ppt/presentation.xml";

/// What one part of the archive says of another.
struct Relationship {
    id: String,
    /// Such as `chart`: the last word of the type's URL.
    kind: String,
    part: String,
}

/// The slides in the order in which they are shown, which their parts' names do not tell.
pub(super) fn slides(archive: &mut Archive<'_>, mut budget: Budget) -> Result<Vec<Page>, String> {
    let links = relationships(archive, PRESENTATION)?;
    let ids = each_element(&part(archive, PRESENTATION)?, "sldId", |tag| {
        // The other `id`, without a prefix, is a number of the slide's own.
        attribute(tag, |name| name.ends_with(":id"))
    })?;
    if ids.is_empty() {
        return Err("it is a presentation with no slides".into());
    }
    let slides = ids.iter().map(|id| {
        let link = links.iter().find(|link| link.id == *id);
        slide(archive, &link.ok_or_else(|| damaged("a slide is missing"))?.part, &mut budget)
    });
    slides.collect()
}

fn slide(archive: &mut Archive<'_>, name: &str, budget: &mut Budget) -> Result<Page, String> {
    let mut text = text_of(archive, name, budget)?;
    for link in relationships(archive, name)? {
        let label = match link.kind.as_str() {
            "chart" => "Chart",
            "diagramData" => "Diagram",
            "notesSlide" => "Notes",
            _ => continue,
        };
        let linked = text_of(archive, &link.part, budget)?;
        if !linked.trim().is_empty() {
            text += &format!("[{label}]\n{linked}");
        }
    }
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    Ok(Page::of_text(lines.flat_map(|line| [line, "\n"]).collect()))
}

/// A part is paid for each time, since any number of slides can name the same one.
fn text_of(archive: &mut Archive<'_>, name: &str, budget: &mut Budget) -> Result<String, String> {
    let xml = part(archive, name)?;
    budget.spend(xml.len() as u64)?;
    markup::paragraphs(&xml).map_err(damaged)
}

fn relationships(archive: &mut Archive<'_>, name: &str) -> Result<Vec<Relationship>, String> {
    let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
    let list = format!("{folder}/_rels/{file}.rels");
    if archive.index_for_name(&list).is_none() {
        return Ok(Vec::new());
    }
    each_element(&part(archive, &list)?, "Relationship", |tag| {
        let value = |wanted: &str| attribute(tag, |name| name == wanted);
        Some(Relationship {
            id: value("Id")?,
            kind: value("Type")?.rsplit('/').next()?.to_owned(),
            part: resolve(folder, &value("Target")?),
        })
    })
}

/// The name of the part that `target` means, seen from `folder`.
fn resolve(folder: &str, target: &str) -> String {
    let mut path = if target.starts_with('/') { Vec::new() } else { folder.split('/').collect() };
    for step in target.split('/') {
        match step {
            "" | "." => {}
            ".." => _ = path.pop(),
            step => path.push(step),
        }
    }
    path.join("/")
}

fn each_element<T>(
    xml: &str,
    name: &str,
    read: impl Fn(&BytesStart<'_>) -> Option<T>,
) -> Result<Vec<T>, String> {
    let mut reader = Reader::from_str(xml);
    let mut found = Vec::new();
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(tag) | Event::Empty(tag) if tag.local_name().as_ref() == name => {
                found.extend(read(&tag));
            }
            Event::Eof => return Ok(found),
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart<'_>, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
    let found = tag.attributes().flatten().find(|attribute| is_wanted(attribute.key.as_ref()))?;
    Some(found.value.into_owned())
}
