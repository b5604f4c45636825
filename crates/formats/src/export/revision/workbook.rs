//! Changing single cells in a workbook's XML. Rows keep their numbers if anything may refer to them, so
//! that notes, formulas and charts stay true.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use quick_xml::escape::escape;
use regex::{Captures, Regex};
use rust_xlsxwriter::utility::{column_name_to_number, row_col_to_cell};

use super::{Change, Format, SheetChanges};
use crate::export::{
    checked::Mark,
    package::{Package, SCHEMAS, UNUSUAL, attribute, cell_body, date_format, links_of},
};

/// What a sheet has if something in it refers to rows by number.
const BOUND_TO_ROWS: [&str; 9] = [
    "<f>",
    "<f ",
    "<mergeCell",
    "<conditionalFormatting",
    "<dataValidation",
    "<drawing",
    "<legacyDrawing",
    "<tablePart",
    "<extLst",
];

/// A worksheet's XML, taken apart. Rows and columns count from 0.
struct Worksheet {
    start: String,
    rows: BTreeMap<usize, Row>,
    end: String,
}

#[derive(Default)]
struct Row {
    /// Those other than its number.
    attributes: String,
    cells: BTreeMap<usize, Cell>,
}

struct Cell {
    style: usize,
    /// All after its place and style.
    body: String,
}

/// Styles that differ from a known one in their fill or number format.
#[derive(Default)]
struct Styles(HashMap<(usize, Restyle), usize>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Restyle {
    Fill(Option<Mark>),
    Format(u8),
}

pub(super) fn apply(
    before: &[u8],
    sheets: &[SheetChanges],
    way_to_files: &str,
) -> Result<Vec<u8>, String> {
    let mut package = Package::open(before).ok_or(UNUSUAL)?;
    let mut styles = Styles::default();
    for changes in sheets {
        let part = package
            .part_of_sheet(&changes.name)
            .or_else(|| package.add_sheet(&changes.name))
            .ok_or(UNUSUAL)?;
        let blank = format!(
            r#"<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main"><sheetData/></worksheet>"#
        );
        let xml = package.text(&part).unwrap_or(&blank);
        // Excel takes a file for damaged if such a table's header differs from its cells.
        let is_header = |&(row, ..): &(usize, usize, Change)| row == changes.header;
        if xml.contains("<tablePart")
            && changes
                .cells
                .iter()
                .filter(|it| is_header(it))
                .any(|it| matches!(it.2, Change::Mark(_)))
        {
            return Err(format!(
                "a column must go from its sheet {}, which is formatted as a table; delete it there",
                changes.name
            ));
        }
        let can_shift =
            !BOUND_TO_ROWS.iter().any(|tag| xml.contains(tag)) && !package.refers_to(&changes.name);
        let mut sheet = Worksheet::parse(xml).ok_or(UNUSUAL)?;
        sheet.change(changes, &mut package, &mut styles).ok_or(UNUSUAL)?;
        sheet.relink(changes, &mut package, &part, way_to_files);
        package.set(&part, sheet.xml(if can_shift { &changes.spent_rows } else { &[] }));
        if changes.cells.iter().any(|(.., change)| matches!(change, Change::Value(..))) {
            package.forget_results_from(&changes.name);
        }
    }
    Ok(package.zipped().ok_or(UNUSUAL)?)
}

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

impl Worksheet {
    fn parse(xml: &str) -> Option<Self> {
        static ROW: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?s)<row( [^>]*?)(?:/>|>(.*?)</row>)"));
        static CELL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<c( [^>]*?)(/>|>.*?</c>)"));
        static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r#" (?:r|spans)="[^"]*""#));
        static PLACE_AND_STYLE: LazyLock<Regex> = LazyLock::new(|| pattern(r#" [rs]="[^"]*""#));
        let (start, rest) = xml.split_once("<sheetData")?;
        let (data, end) = rest.split_once("</sheetData>").or_else(|| rest.split_once('>'))?;
        let cell = |found: Captures<'_>| {
            let style = attribute(&found[1], " s").and_then(|it| it.parse().ok()).unwrap_or(0);
            let body = PLACE_AND_STYLE.replace_all(&found[1], "").into_owned() + &found[2];
            Some((position(&attribute(&found[1], " r")?)?.1, Cell { style, body }))
        };
        let row = |found: Captures<'_>| {
            let cells = found.get(2).map_or("", |it| it.as_str());
            let cells = (!cells.contains("<c>"))
                .then(|| CELL.captures_iter(cells).map(cell).collect::<Option<_>>())??;
            let number = attribute(&found[1], " r")?.parse::<usize>().ok()?.checked_sub(1)?;
            Some((number, Row { attributes: PLACE.replace_all(&found[1], "").into_owned(), cells }))
        };
        let rows = (!data.contains("<row>"))
            .then(|| ROW.captures_iter(data).map(row).collect::<Option<_>>())??;
        Some(Self { start: start.to_owned(), rows, end: end.to_owned() })
    }

    fn change(
        &mut self,
        changes: &SheetChanges,
        package: &mut Package,
        styles: &mut Styles,
    ) -> Option<()> {
        let header = self.rows.get(&changes.header).and_then(|row| row.cells.values().next());
        let header_style = header.map_or(0, |cell| cell.style);
        for (row, column, change) in &changes.cells {
            let style = if *row == changes.header { header_style } else { 0 };
            let cells = &mut self.rows.entry(*row).or_default().cells;
            let cell = cells.entry(*column).or_insert_with(|| Cell { style, body: "/>".into() });
            let restyle = match change {
                Change::Value(value, old_format) => {
                    cell.body = cell_body(value);
                    let format = date_format(value);
                    (format.map(|_| Format::Date) != *old_format)
                        .then(|| Restyle::Format(format.unwrap_or(0)))
                }
                Change::Mark(mark) => Some(Restyle::Fill(*mark)),
                Change::Link(_) => None,
            };
            if let Some(restyle) = restyle {
                cell.style = styles.number(package, cell.style, restyle)?;
            }
        }
        Some(())
    }

    /// A sheet that has lost all its links gets no new ones.
    fn relink(
        &mut self,
        changes: &SheetChanges,
        package: &mut Package,
        part: &str,
        way_to_files: &str,
    ) {
        static LINK: LazyLock<Regex> = LazyLock::new(|| pattern("<hyperlink [^>]*/>"));
        let links = changes.cells.iter().filter_map(|(row, column, change)| match change {
            Change::Link(file) => {
                Some(((*row, *column), file.as_deref().filter(|it| !it.contains('#'))))
            }
            _ => None,
        });
        let links = BTreeMap::from_iter(links);
        let known = package.text(&links_of(part)).filter(|_| self.end.contains("</hyperlinks>"));
        let Some(known) = known.filter(|_| !links.is_empty()) else { return };
        let (kind, serial) = (format!("{SCHEMAS}/officeDocument/2006/relationships"), known.len());
        let (mut tags, mut targets) = (String::new(), String::new());
        for (&(row, column), file) in links.iter().filter_map(|(at, file)| Some((at, (*file)?))) {
            let place = row_col_to_cell(row as u32, column as u16);
            let escaped = |c: char| {
                if "%\"<>[]^`{} ".contains(c) || c.is_ascii_control() {
                    format!("%{:02x}", c as u8)
                } else {
                    c.into()
                }
            };
            let target =
                escape(String::from_iter(way_to_files.chars().chain(file.chars()).map(escaped)))
                    .into_owned();
            // With a colon in its first part, a path would be taken for an address.
            let start = if target.contains(':') { "./" } else { "" };
            tags += &format!(
                r#"<hyperlink ref="{place}" xmlns:r="{kind}" r:id="link{serial}{place}"/>"#
            );
            targets += &format!(
                r#"<Relationship Id="link{serial}{place}" Type="{kind}/hyperlink" Target="{start}{target}" TargetMode="External"/>"#
            );
        }
        package.append(&links_of(part), "Relationships", &targets);
        let unless_replaced = |found: &Captures<'_>| {
            let is_replaced = attribute(&found[0], " ref")
                .and_then(|it| position(&it))
                .is_some_and(|it| links.contains_key(&it));
            if is_replaced { String::new() } else { found[0].to_owned() }
        };
        let end = LINK
            .replace_all(&self.end, unless_replaced)
            .replace("</hyperlinks>", &(tags + "</hyperlinks>"));
        self.end = end.replace("<hyperlinks></hyperlinks>", "");
    }

    /// Without the `spent` rows, which are in order.
    fn xml(self, spent: &[usize]) -> String {
        static EXTENT: LazyLock<Regex> = LazyLock::new(|| pattern("<dimension [^>]*/>"));
        static LINK: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(<hyperlink [^>]*?ref="[A-Z]+)([0-9]+)""#));
        static FILTER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(<autoFilter ref="[A-Z]+[0-9]+:)([A-Z]+[0-9]+)"#));
        let shifted = |row: usize| row - spent.partition_point(|it| *it < row);
        let mut xml = EXTENT.replace(&self.start, "").into_owned() + "<sheetData>";
        let mut last = (0, 0);
        for (&row, Row { attributes, cells }) in
            self.rows.iter().filter(|(row, _)| spent.binary_search(row).is_err())
        {
            let row = shifted(row);
            xml += &format!(r#"<row r="{}"{attributes}>"#, row + 1);
            for (&column, Cell { style, body }) in cells {
                xml += &format!(
                    r#"<c r="{}" s="{style}"{body}"#,
                    row_col_to_cell(row as u32, column as u16)
                );
                if body.ends_with("</c>") {
                    last = (row, last.1.max(column));
                }
            }
            xml += "</row>";
        }
        let moved = |found: &Captures<'_>| {
            let row = found[2].parse::<usize>().unwrap_or(1).saturating_sub(1);
            format!("{}{}\"", &found[1], shifted(row) + 1)
        };
        let widened = |found: &Captures<'_>| {
            let column = position(&found[2]).map_or(0, |it| it.1).max(last.1);
            format!("{}{}", &found[1], row_col_to_cell(last.0 as u32, column as u16))
        };
        xml + "</sheetData>" + &FILTER.replace(&LINK.replace_all(&self.end, moved), widened)
    }
}

impl Styles {
    fn number(&mut self, package: &mut Package, base: usize, restyle: Restyle) -> Option<usize> {
        if let Some(&known) = self.0.get(&(base, restyle)) {
            return Some(known);
        }
        let (name, flag, id) = match restyle {
            Restyle::Format(format) => ("numFmtId", "applyNumberFormat", usize::from(format)),
            Restyle::Fill(None) => ("fillId", "applyFill", 0),
            Restyle::Fill(Some(mark)) => {
                let colour =
                    format!(r#"<fgColor rgb="FF{:06X}"/><bgColor indexed="64"/>"#, mark as u32);
                let fill = format!(
                    r#"<fill><patternFill patternType="solid">{colour}</patternFill></fill>"#
                );
                ("fillId", "applyFill", package.style_number("fills", "fill", &fill)?)
            }
        };
        let style = *package.styles("cellXfs", "xf")?.get(base)?;
        let rest =
            Regex::new(&format!(r#" (?:{name}|{flag})="[^"]*""#)).ok()?.replace_all(style, "");
        let style = format!(r#"<xf {name}="{id}" {flag}="1"{}"#, rest.strip_prefix("<xf")?);
        let number = package.style_number("cellXfs", "xf", &style)?;
        self.0.insert((base, restyle), number);
        Some(number)
    }
}

/// The row and the column that a name such as `B7` stands for.
fn position(name: &str) -> Option<(usize, usize)> {
    let (letters, digits) = name.split_at(name.find(|c: char| !c.is_ascii_uppercase())?);
    let is_column = (1..=3).contains(&letters.len());
    Some((
        digits.parse::<usize>().ok()?.checked_sub(1)?,
        is_column.then(|| column_name_to_number(letters))?.into(),
    ))
}
