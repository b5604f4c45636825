//! Putting one sheet into a workbook, whose other sheets stay as they are.

use rust_xlsxwriter::utility::{check_sheet_name, row_col_to_cell};
use serde_json::Value;

use super::{
    WithSheet,
    package::{Package, SCHEMAS, UNUSUAL, cell_body, date_format, links_of},
    xlsx::{Sheet, workbook_of},
};
use crate::table::Rows;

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
    let xml = sheet_xml(&mut package, rows, &widths).ok_or(UNUSUAL)?;
    if package.text(&part).is_some_and(|old| old == xml) {
        return Ok(WithSheet { bytes: before.to_vec(), has_replaced });
    }
    let links = package.text(&links_of(&part)).unwrap_or_default();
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

fn sheet_xml(package: &mut Package, rows: &Rows, widths: &[f64]) -> Option<String> {
    let mut style_of = |format: u8| {
        let style = format!(
            r#"<xf numFmtId="{format}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>"#
        );
        Some((format, format!(r#" s="{}""#, package.style_number("cellXfs", "xf", &style)?)))
    };
    let styles = [style_of(14)?, style_of(22)?];
    let cell = |place: String, value: &Value| {
        let style = date_format(value).and_then(|format| styles.iter().find(|it| it.0 == format));
        format!(r#"<c r="{place}"{}{}"#, style.map_or("", |it| &it.1), cell_body(value))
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
    Some(xml + "</sheetData></worksheet>")
}
