//! A chart of an Office file keeps bare values, and leaves it to the viewer to format them.

use calamine::{ExcelDateTime, ExcelDateTimeType};

use super::xml::{Element, Node};

/// A chart with more points has no labels that a gap could shift.
const MOST_POINTS_FILLED: usize = 1_000;

/// Gives each series of `chart` a point for every category, with its value as it is shown.
pub(super) fn show_values(chart: &mut Element) {
    chart.visit(&mut |element| match element.name() {
        "xVal" => element.rename("cat"),
        "yVal" => element.rename("val"),
        "numCache" | "strCache" => show_points(element),
        _ => {}
    });
}

fn show_points(cache: &mut Element) {
    let format = cache.child("formatCode").map(Element::text).unwrap_or_default();
    let mut values = Vec::new();
    for point in cache.find_all("pt") {
        let index = point.get("idx").and_then(|index| index.parse().ok()).unwrap_or(0);
        values.resize(values.len().max(MOST_POINTS_FILLED.min(index)), String::new());
        values.push(shown(point.text().trim(), point.get("formatCode").unwrap_or(&format)));
    }
    let point =
        |value| Node::Element(cache.sibling("pt").with(cache.sibling("v").with_text(value)));
    cache.children = values.into_iter().map(point).collect();
}

/// A percentage, a date or an amount of money. It is not rounded.
fn shown(value: &str, format: &str) -> String {
    let Ok(number) = value.parse::<f64>() else { return value.to_owned() };
    let format = format.split(';').next().unwrap_or_default().replace("[$", "[").to_lowercase();
    let codes = String::from_iter(format.split(['"', '[', ']']).step_by(2));
    if codes.contains('%') {
        format!("{}%", (number * 1e8).round() / 1e6)
    } else if ["yy", "mmm", "d/", "/d", "dd"].iter().any(|code| codes.contains(code))
        && (1.0..1e6).contains(&number)
    {
        let (year, month, day, ..) =
            ExcelDateTime::new(number, ExcelDateTimeType::DateTime, false).to_ymd_hms_milli();
        format!("{year}-{month:02}-{day:02}")
    } else {
        format!("{}{value}", String::from_iter(format.chars().find(|it| "$€£¥".contains(*it))))
    }
}
