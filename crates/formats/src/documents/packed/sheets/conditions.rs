//! A sheet's conditional formats, each as a line that says which cells look how, and when.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::cells::{digits, is_struck};
use crate::documents::{
    colour,
    packed::{colours::Theme, xml::Element},
};

/// `styles` is the workbook's part of that name.
pub(super) fn of_xlsx(name: &str, sheet: &[u8], styles: &Element, theme: &Theme) -> String {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"<(?:\w+:)?conditionalFormatting[ >]").expect("the pattern is valid")
    });
    let cells_end = memchr::memmem::rfind(sheet, b"sheetData>").unwrap_or(0);
    let rest = String::from_utf8_lossy(&sheet[cells_end..]);
    let formats = styles.find_all("dxf");
    let look = |rule: &Element| {
        let listed = || formats.get(rule.get("dxfId")?.parse::<usize>().ok()?).copied();
        let format = rule.child("dxf").or_else(listed)?;
        let fill = format.find_all("bgColor").first().and_then(|it| digits(it, theme));
        let font = format.child("font");
        let letters = font.and_then(|it| digits(it.child("color")?, theme));
        look(fill.as_deref(), letters.as_deref(), font.is_some_and(is_struck))
    };
    let mut rules = Vec::new();
    for start in START.find_iter(&rest) {
        let Ok(set) = Element::parse(&rest[start.start()..]) else { break };
        let cells = set.get("sqref").map(str::to_owned).or(set.child("sqref").map(Element::text));
        for rule in set.find_all("cfRule") {
            let told = look(rule).map(|look| format!("{look} where {}", condition(rule)));
            rules.extend(told.or_else(|| rule.child("iconSet").map(icons)).zip(cells.clone()));
        }
    }
    lines(name, rules)
}

fn condition(rule: &Element) -> String {
    let formulas = rule.elements().filter(|it| matches!(it.name(), "formula" | "f"));
    let formulas = Vec::from_iter(formulas.map(Element::text)).join(" and ");
    match (rule.get("type").unwrap_or_default(), rule.get("operator")) {
        ("cellIs", Some(operator)) => format!("the value is {} {formulas}", in_words(operator)),
        _ if !formulas.is_empty() => formulas,
        (kind, _) => {
            let settings = ["rank", "percent", "bottom", "aboveAverage", "timePeriod"];
            let set = settings.map(|key| rule.get(key).map(|value| format!(", {key}={value}")));
            format!(
                "the rule \"{}\" holds{}",
                in_words(kind),
                String::from_iter(set.into_iter().flatten())
            )
        }
    }
}

fn in_words(name: &str) -> String {
    name.chars()
        .flat_map(|it| it.is_uppercase().then_some(' ').into_iter().chain(it.to_lowercase()))
        .collect()
}

fn icons(set: &Element) -> String {
    let step = |it: &&Element| {
        let unit = it.get("type").filter(|it| it.starts_with("percent"));
        let value = it.get("val").map_or_else(|| it.text(), str::to_owned);
        value + &unit.map(|it| format!(" {it}")).unwrap_or_default()
    };
    let steps = Vec::from_iter(set.find_all("cfvo").iter().skip(1).map(step)).join(" and ");
    let order = if matches!(set.get("reverse"), Some("1" | "true")) { "down" } else { "up" };
    let kind = set.get("iconSet").unwrap_or("3TrafficLights1");
    format!("has an icon of the set {kind}, which steps {order} at {steps}")
}

/// Whether a rule of a binary workbook calls `ROW()`, and so only stripes a table.
pub(super) fn makes_stripes(rule: &[u8]) -> bool {
    rule.windows(4).any(|token| matches!(token, [0x22 | 0x42 | 0x62, 0, 8, 0]))
}

/// `named` holds the styles that the conditions apply.
pub(super) fn of_ods(content: &Element, named: &Element) -> String {
    let names =
        |it: &&Element| [it.get("name"), it.get("display-name")].map(|it| it.map(str::to_owned));
    let styles = named.find_all("style").into_iter();
    let styles = BTreeMap::from_iter(styles.flat_map(|it| names(&it).map(|name| (name, it))));
    let told = |condition: &Element| {
        let style = styles
            .get(&Some(condition.get("apply-style-name").or(condition.get("style"))?.to_owned()))?;
        let property = |kind, name| style.child(kind)?.get(name);
        let is_struck = style.child("text-properties").is_some_and(super::ods::is_struck);
        let fill = property("table-cell-properties", "background-color");
        let look = look(fill, property("text-properties", "color"), is_struck)?;
        let test = condition.get("value").or(condition.get("date"))?;
        Some(match test.strip_prefix("formula-is") {
            Some(formula) => format!("{look} where {formula}"),
            None => format!("{look} where the value is {test}"),
        })
    };
    let of_sheet = |sheet: &Element| {
        let mut rules = Vec::new();
        for set in sheet.find_all("conditional-format") {
            let cells = set.get("target-range-address").unwrap_or_default();
            let name = sheet.get("name").unwrap_or_default();
            let cells = cells.replace(&format!("'{name}'."), "").replace(&format!("{name}."), "");
            rules.extend(set.elements().filter_map(told).map(|it| (it, cells.clone())));
        }
        lines(sheet.get("name").unwrap_or_default(), rules)
    };
    content.find_all("table").into_iter().map(of_sheet).collect()
}

fn look(fill: Option<&str>, letters: Option<&str>, is_struck: bool) -> Option<String> {
    let is_white = letters.is_some_and(|it| it.to_uppercase().ends_with("FFFFFF"));
    let letters =
        letters.and_then(colour::hue).filter(|it| *it != "black").or(is_white.then_some("white"));
    let looks = [
        fill.and_then(colour::hue).map(|hue| format!("is filled {hue}")),
        letters.map(|hue| format!("has {hue} letters")),
        is_struck.then(|| "is struck out".to_owned()),
    ];
    looks.into_iter().flatten().reduce(|all, next| format!("{all} and {next}"))
}

/// Copying cells copies their rules, so the ranges that have the same one share a line.
fn lines(sheet: &str, rules: Vec<(String, String)>) -> String {
    let mut ranges = BTreeMap::<_, (usize, Vec<_>)>::new();
    for (order, (rule, cells)) in rules.into_iter().enumerate() {
        ranges.entry(rule).or_insert((order, Vec::new())).1.push(cells);
    }
    let mut ranges = Vec::from_iter(ranges);
    ranges.sort_by_key(|(_, (order, _))| *order);
    let line = |(rule, (_, cells)): (String, (usize, Vec<String>))| {
        format!("[On {sheet}, a cell of {} {rule}]", cells.join(" ")).replace('\n', " ") + "\n"
    };
    ranges.into_iter().map(line).collect()
}
