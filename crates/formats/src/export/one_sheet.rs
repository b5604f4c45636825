//! Putting one sheet into a workbook. Only the parts that list sheets and styles are edited, so the
//! other sheets keep their formulas, formats and charts.

use std::io::{Cursor, Read, Write};

use quick_xml::escape::{escape, unescape};
use regex::Regex;
use rust_xlsxwriter::utility::{check_sheet_name, row_col_to_cell};
use serde_json::Value;
use taskloom_protocol::text::plain;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{
    WithSheet,
    xlsx::{Sheet, day_number, exact, workbook_of},
};
use crate::table::Rows;

const WORKBOOK: &str = "xl/workbook.xml";
const LINKS: &str = "xl/_rels/workbook.xml.rels";
const STYLES: &str = "xl/styles.xml";
const TYPES: &str = "[Content_Types].xml";
/// It lists cells by position, and Excel makes it anew.
const CALCULATION_ORDER: &str = "xl/calcChain.xml";
const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const MOST_BYTES: u64 = 1 << 30;
const UNUSUAL: &str = "it is not a workbook that a sheet can be put into";

pub(super) fn put(existing: Option<&[u8]>, name: &str, rows: &Rows) -> Result<WithSheet, String> {
    check_sheet_name(name).map_err(|error| error.to_string())?;
    // This refuses what a sheet cannot hold.
    let mut sheet = Sheet::new(&rows.columns)?;
    rows.values.iter().try_for_each(|row| sheet.push(row))?;
    let widths = sheet.column_widths();
    let new =
        existing.is_none().then(|| workbook_of(vec![Sheet::new(&[])?.named(name)?])).transpose()?;
    let before = existing.or(new.as_deref()).unwrap_or_default();

    let mut package = Package::open(before).ok_or(UNUSUAL)?;
    let known = package.part_of_sheet(name);
    let has_replaced = known.is_some() && existing.is_some();
    let part = known.or_else(|| package.add_sheet(name)).ok_or(UNUSUAL)?;
    let xml = sheet_xml(rows, &widths, package.date_styles().ok_or(UNUSUAL)?);
    if package.text(&part).is_some_and(|old| old == xml) {
        return Ok(WithSheet { bytes: before.to_vec(), has_replaced });
    }
    let (folder, file) = part.rsplit_once('/').unwrap_or_default();
    let links = package.text(&format!("{folder}/_rels/{file}.rels")).unwrap_or_default();
    if ["/drawing", "/table", "/comments", "/pivotTable"]
        .iter()
        .any(|kind| links.contains(&format!("{kind}\"")))
    {
        return Err(format!(
            "its sheet {name} has a chart, a table or notes, which would be lost. Name another"
        ));
    }
    if has_replaced {
        package.forget_results_from(name);
    }
    package.set(&part, xml);
    Ok(WithSheet { bytes: package.zipped().ok_or(UNUSUAL)?, has_replaced })
}

struct Package {
    parts: Vec<(String, Vec<u8>)>,
}

/// The tags of this name.
fn tags<'x>(xml: &'x str, name: &str) -> impl Iterator<Item = &'x str> {
    let is_named = move |tag: &&str| {
        tag.strip_prefix(name).is_some_and(|it| it.starts_with(char::is_whitespace))
    };
    xml.split('<').filter(is_named)
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let (_, rest) = tag.split_once(&format!("{name}=\""))?;
    Some(unescape(rest.split('"').next()?).ok()?.into_owned())
}

impl Package {
    fn open(bytes: &[u8]) -> Option<Self> {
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

    fn zipped(self) -> Option<Vec<u8>> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        for (name, content) in self.parts {
            archive.start_file(name, options).ok()?;
            archive.write_all(&content).ok()?;
        }
        Some(archive.finish().ok()?.into_inner())
    }

    fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(&self.parts.iter().find(|(part, _)| part == name)?.1).ok()
    }

    fn set(&mut self, name: &str, text: String) {
        match self.parts.iter_mut().find(|(part, _)| part == name) {
            Some((_, content)) => *content = text.into_bytes(),
            None => self.parts.push((name.to_owned(), text.into_bytes())),
        }
    }

    /// Puts `element` at the end of the element `parent`.
    fn append(&mut self, part: &str, parent: &str, element: &str) -> Option<()> {
        let mut text = self.text(part)?.to_owned();
        text.insert_str(text.find(&format!("</{parent}>"))?, element);
        self.set(part, text);
        Some(())
    }

    fn remove(&mut self, part: &str, pattern: &str, keep: &str) -> Option<()> {
        let text = Regex::new(pattern).ok()?.replace_all(self.text(part)?, keep).into_owned();
        self.set(part, text);
        Some(())
    }

    fn part_of_sheet(&self, name: &str) -> Option<String> {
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
    fn add_sheet(&mut self, name: &str) -> Option<String> {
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

    /// The numbers of the styles of a date, and of a date with a time.
    fn date_styles(&mut self) -> Option<[usize; 2]> {
        let mut number_of = |format: u8| {
            let style = format!(
                r#"<xf numFmtId="{format}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>"#
            );
            let (_, list) =
                self.text(STYLES)?.split_once("</cellXfs>")?.0.split_once("<cellXfs")?;
            let (number, is_known) = match list.find(&style) {
                Some(at) => (list[..at].matches("<xf").count(), true),
                None => (list.matches("<xf").count(), false),
            };
            if !is_known {
                self.append(STYLES, "cellXfs", &style)?;
                self.remove(
                    STYLES,
                    "<cellXfs[^>]*>",
                    &format!(r#"<cellXfs count="{}">"#, number + 1),
                )?;
            }
            Some(number)
        };
        Some([number_of(14)?, number_of(22)?])
    }

    /// Drops the formulas' stored results if one rests on this sheet, so that none passes for current.
    fn forget_results_from(&mut self, sheet: &str) {
        self.parts.retain(|(name, _)| name != CALCULATION_ORDER);
        for part in [TYPES, LINKS] {
            self.remove(part, "<[^<>]*calcChain[^<>]*/>", "");
        }
        let names = self.parts.iter().map(|(name, _)| name.clone());
        let names =
            Vec::from_iter(names.filter(|it| it.starts_with("xl/worksheets/") || it == WORKBOOK));
        let references = [
            format!("{}!", escape(sheet)),
            format!("{}'!", escape(sheet)),
            format!("{}&apos;!", escape(sheet)),
        ];
        let refers = |part: &String| {
            self.text(part).is_some_and(|xml| references.iter().any(|it| xml.contains(it)))
        };
        if names.iter().any(refers) {
            names
                .iter()
                .for_each(|part| _ = self.remove(part, r"(</f>|<f\b[^>]*/>)\s*<v>[^<]*</v>", "$1"));
        }
    }
}

fn sheet_xml(rows: &Rows, widths: &[f64], [date, date_and_time]: [usize; 2]) -> String {
    let cell = |place: String, value: &Value| {
        let text = plain(value);
        if let Some(number) = value.as_number().and_then(exact) {
            format!(r#"<c r="{place}"><v>{number}</v></c>"#)
        } else if let Some(days) = value.as_str().and_then(day_number) {
            let style = if text.contains(':') { date_and_time } else { date };
            format!(r#"<c r="{place}" s="{style}"><v>{days}</v></c>"#)
        } else if let Some(truth) = value.as_bool() {
            format!(r#"<c r="{place}" t="b"><v>{}</v></c>"#, u8::from(truth))
        } else {
            // XML has no place for the other control characters.
            let text = text.replace(
                |c: char| c < ' ' && !"\t\n\r".contains(c) || matches!(c, '\u{fffe}' | '\u{ffff}'),
                " ",
            );
            format!(
                r#"<c r="{place}" t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>"#,
                escape(&text)
            )
        }
    };
    let mut xml = format!(r#"<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main"><cols>"#);
    xml.extend(
        (1..).zip(widths).map(|(at, it)| {
            format!(r#"<col min="{at}" max="{at}" width="{it}" customWidth="1"/>"#)
        }),
    );
    xml += "</cols><sheetData>";
    let header = Vec::from_iter(rows.columns.iter().map(|name| Value::from(&**name)));
    for (row, values) in (0..).zip([&header].into_iter().chain(&rows.values)) {
        xml += &format!(r#"<row r="{}">"#, row + 1);
        let filled = (0..).zip(values).filter(|(_, value)| !value.is_null());
        xml.extend(filled.map(|(column, value)| cell(row_col_to_cell(row, column), value)));
        xml += "</row>";
    }
    xml + "</sheetData></worksheet>"
}
