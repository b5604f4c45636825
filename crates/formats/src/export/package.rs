//! A workbook as the parts of its ZIP file. What is not edited stays byte for byte, so formulas,
//! formats and charts last.

use std::io::{Cursor, Read, Write};

use quick_xml::escape::{escape, unescape};
use regex::Regex;
use serde_json::Value;
use taskloom_protocol::text::plain;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{day_number, xlsx::exact};

pub(super) const WORKBOOK: &str = "xl/workbook.xml";
const LINKS: &str = "xl/_rels/workbook.xml.rels";
pub(super) const STYLES: &str = "xl/styles.xml";
const TYPES: &str = "[Content_Types].xml";
/// It lists cells by position, and Excel makes it anew.
const CALCULATION_ORDER: &str = "xl/calcChain.xml";
pub(super) const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const MOST_BYTES: u64 = 1 << 30;
pub(super) const UNUSUAL: &str = "it is not a workbook that a sheet can be put into";

pub(super) struct Package {
    parts: Vec<(String, Vec<u8>)>,
}

/// The tags of this name.
pub(super) fn tags<'x>(xml: &'x str, name: &str) -> impl Iterator<Item = &'x str> {
    let is_named = move |tag: &&str| {
        tag.strip_prefix(name).is_some_and(|it| it.starts_with(char::is_whitespace))
    };
    xml.split('<').filter(is_named)
}

pub(super) fn attribute(tag: &str, name: &str) -> Option<String> {
    let (_, rest) = tag.split_once(&format!("{name}=\""))?;
    Some(unescape(rest.split('"').next()?).ok()?.into_owned())
}

/// The names of a workbook's sheets. Nothing else of it is unpacked.
pub(super) fn sheet_names(bytes: &[u8]) -> Option<Vec<String>> {
    let (mut archive, mut xml) = (ZipArchive::new(Cursor::new(bytes)).ok()?, String::new());
    archive.by_name(WORKBOOK).ok()?.take(1 << 20).read_to_string(&mut xml).ok()?;
    tags(&xml, "sheet").map(|tag| attribute(tag, " name")).collect()
}

impl Package {
    pub(super) fn open(bytes: &[u8]) -> Option<Self> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).ok()?;
        let (mut parts, mut room) = (Vec::new(), MOST_BYTES);
        for index in 0..archive.len() {
            let (file, mut content) = (archive.by_index(index).ok()?, Vec::new());
            let name = file.name().ok()?.into_owned();
            room = room.checked_sub(file.take(room + 1).read_to_end(&mut content).ok()? as u64)?;
            parts.push((name, content));
        }
        Some(Self { parts })
    }

    pub(super) fn zipped(self) -> Option<Vec<u8>> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        for (name, content) in self.parts {
            archive.start_file(name, options).ok()?;
            archive.write_all(&content).ok()?;
        }
        Some(archive.finish().ok()?.into_inner())
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(&self.parts.iter().find(|(part, _)| part == name)?.1).ok()
    }

    pub(super) fn set(&mut self, name: &str, text: String) {
        match self.parts.iter_mut().find(|(part, _)| part == name) {
            Some((_, content)) => *content = text.into_bytes(),
            None => self.parts.push((name.to_owned(), text.into_bytes())),
        }
    }

    /// Puts `element` at the end of the element `parent`.
    pub(super) fn append(&mut self, part: &str, parent: &str, element: &str) -> Option<()> {
        let mut text = self.text(part)?.to_owned();
        text.insert_str(text.find(&format!("</{parent}>"))?, element);
        self.set(part, text);
        Some(())
    }

    pub(super) fn remove(&mut self, part: &str, pattern: &str, keep: &str) -> Option<()> {
        let text = Regex::new(pattern).ok()?.replace_all(self.text(part)?, keep).into_owned();
        self.set(part, text);
        Some(())
    }

    pub(super) fn part_of_sheet(&self, name: &str) -> Option<String> {
        let is_it = |tag: &&str| {
            attribute(tag, "name").is_some_and(|it| it.to_lowercase() == name.to_lowercase())
        };
        let id = attribute(tags(self.text(WORKBOOK)?, "sheet").find(is_it)?, ":id");
        let link =
            tags(self.text(LINKS)?, "Relationship").find(|tag| attribute(tag, "Id") == id)?;
        let target = attribute(link, "Target")?;
        Some(target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned))
    }

    /// Lists a new sheet, and gives the name of its part.
    pub(super) fn add_sheet(&mut self, name: &str) -> Option<String> {
        let ids = tags(self.text(WORKBOOK)?, "sheet")
            .filter_map(|it| attribute(it, "sheetId")?.parse::<u32>().ok());
        let id = ids.max()?.checked_add(1)?;
        let file = (id..u32::MAX)
            .map(|it| format!("worksheets/table{it}.xml"))
            .find(|it| self.text(&format!("xl/{it}")).is_none())?;
        let (links, link) =
            (format!("{SCHEMAS}/officeDocument/2006/relationships"), file.replace(['/', '.'], "_"));
        let name = escape(name);
        self.append(
            WORKBOOK,
            "sheets",
            &format!(r#"<sheet name="{name}" sheetId="{id}" xmlns:r="{links}" r:id="{link}"/>"#),
        )?;
        self.append(
            LINKS,
            "Relationships",
            &format!(r#"<Relationship Id="{link}" Type="{links}/worksheet" Target="{file}"/>"#),
        )?;
        let kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml";
        self.append(
            TYPES,
            "Types",
            &format!(r#"<Override PartName="/xl/{file}" ContentType="{kind}"/>"#),
        )?;
        Some(format!("xl/{file}"))
    }

    /// The entries of one of the styles' lists, such as each `fill` of `fills`.
    pub(super) fn styles(&self, list: &str, entry: &str) -> Option<Vec<&str>> {
        let (_, list) = self
            .text(STYLES)?
            .split_once(&format!("</{list}>"))?
            .0
            .split_once(&format!("<{list}"))?;
        let starts_entry =
            |&(at, name): &(usize, &str)| list[at + name.len()..].starts_with([' ', '>', '/']);
        let name = format!("<{entry}");
        let starts =
            Vec::from_iter(list.match_indices(&*name).filter(starts_entry).map(|(at, _)| at));
        let ends = starts.iter().skip(1).copied().chain([list.len()]);
        Some(starts.iter().zip(ends).map(|(&start, end)| list[start..end].trim_end()).collect())
    }

    /// The number of `xml` in such a list, to which it is added if need be.
    pub(super) fn style_number(&mut self, list: &str, entry: &str, xml: &str) -> Option<usize> {
        let entries = self.styles(list, entry)?;
        if let Some(number) = entries.iter().position(|it| *it == xml) {
            return Some(number);
        }
        let number = entries.len();
        self.append(STYLES, list, xml)?;
        self.remove(
            STYLES,
            &format!("<{list}[^>]*>"),
            &format!(r#"<{list} count="{}">"#, number + 1),
        )?;
        Some(number)
    }

    /// Whether a formula, a name or a chart outside the sheet refers to it.
    pub(super) fn refers_to(&self, sheet: &str) -> bool {
        let references = ["!", "'!", "&apos;!", "\""].map(|end| format!("{}{end}", escape(sheet)));
        self.parts.iter().any(|(name, _)| {
            let xml = self.text(name).unwrap_or_default();
            match &**name {
                // A filter's range has a name too.
                WORKBOOK => xml.split("<definedName ").skip(1).any(|it| {
                    !it.contains("_FilterDatabase")
                        && references[..3].iter().any(|end| it.contains(end))
                }),
                _ if name.starts_with("xl/pivotCache/") => xml.contains(&references[3]),
                _ if name.starts_with("xl/worksheets/") || name.starts_with("xl/charts/") => {
                    references[..3].iter().any(|end| xml.contains(end))
                }
                _ => false,
            }
        })
    }

    /// Drops the formulas' stored results if one rests on this sheet, so that none passes for current.
    pub(super) fn forget_results_from(&mut self, sheet: &str) {
        self.parts.retain(|(name, _)| name != CALCULATION_ORDER);
        for part in [TYPES, LINKS] {
            self.remove(part, "<[^<>]*calcChain[^<>]*/>", "");
        }
        let own = self.part_of_sheet(sheet);
        let refers = self.refers_to(sheet);
        let is_affected = |name: &String| {
            refers && name.starts_with("xl/worksheets/") || Some(name) == own.as_ref()
        };
        for part in
            Vec::from_iter(self.parts.iter().map(|(name, _)| name.clone()).filter(is_affected))
        {
            self.remove(&part, r"(</f>|<f\b[^>]*/>)\s*<v>[^<]*</v>", "$1");
        }
    }
}

/// The name of the part that holds the links of `part`.
pub(super) fn links_of(part: &str) -> String {
    let (folder, file) = part.rsplit_once('/').unwrap_or_default();
    format!("{folder}/_rels/{file}.rels")
}

/// The built-in number format that `value` needs, if it is a date.
pub(super) fn date_format(value: &Value) -> Option<u8> {
    let text = value.as_str().filter(|text| day_number(text).is_some())?;
    Some(if text.contains(':') { 22 } else { 14 })
}

/// A cell, without the attributes for its place and its style.
pub(super) fn cell_body(value: &Value) -> String {
    if value.is_null() {
        "/>".to_owned()
    } else if let Some(number) =
        value.as_number().and_then(exact).or(value.as_str().and_then(day_number))
    {
        format!("><v>{number}</v></c>")
    } else if let Some(truth) = value.as_bool() {
        format!(r#" t="b"><v>{}</v></c>"#, u8::from(truth))
    } else {
        // XML has no place for the other control characters.
        let is_unfit =
            |c: char| c < ' ' && !"\t\n\r".contains(c) || matches!(c, '\u{fffe}' | '\u{ffff}');
        let text = plain(value).replace(is_unfit, " ");
        format!(r#" t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>"#, escape(&text))
    }
}
