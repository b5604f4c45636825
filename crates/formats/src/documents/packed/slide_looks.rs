//! What a slide says, or hides, by its colours and its shapes.

use super::{
    colours::{self, Theme},
    pptx::place,
    xml::Element,
};
use crate::documents::colour;

/// Each is compared with all the others.
const MOST_SHAPES: usize = 500;
/// In EMU: a point.
const NEAR: u64 = 12_700;

/// The lines for a slide's filled cells and highlights.
pub(super) fn remarks(slide: &Element, theme: &Theme) -> String {
    let hue = |fill: &Element| {
        let is_tint = |it: &&Element| it.child("lumOff").is_some_and(|it| it.has_value("80000"));
        let value = fill.elements().next().filter(|it| !is_tint(it))?.get("val")?;
        colour::hue(theme.colour(value).unwrap_or(value))
    };
    let fill = |cell: &Element| hue(cell.child("tcPr")?.child("solidFill")?);
    colours::filled_cells(slide, ["tbl", "tr", "tc"], fill)
        + &colours::highlights(slide, "r", |run| hue(run.child("rPr")?.child("highlight")?))
}

/// Removes the white words that have nothing but a white slide behind them.
pub(super) fn hide_camouflaged(slide: &mut Element, templates: &[Element], theme: &Theme) {
    let layers = || [&*slide].into_iter().chain(templates);
    let is_usual = |layer: &Element| {
        let maps = ["clrMap", "overrideClrMapping"].into_iter().flat_map(|it| layer.find_all(it));
        maps.into_iter().all(|it| it.get("bg1") == Some("lt1"))
    };
    let is_paper_white = theme.colour("lt1") == Some("FFFFFF") && layers().all(is_usual);
    let is_white = |fill: &Element| {
        let plain = fill.elements().next().filter(|it| it.children.is_empty());
        plain.is_some_and(|it| it.has_value("FFFFFF") || it.has_value("bg1") && is_paper_white)
    };
    let background = layers().find_map(|it| it.find_all("bg").into_iter().next());
    let is_on_white = background.map_or(is_paper_white, |it| {
        let fill = it.child("bgRef").filter(|it| it.has_value("1001"));
        fill.or_else(|| it.child("bgPr")?.child("solidFill")).is_some_and(is_white)
    });
    if !is_on_white {
        return;
    }
    let shapes = layers().flat_map(|it| it.find_all("spTree")).flat_map(Element::elements);
    let is_ground = |it: &&Element| match it.name() {
        "nvGrpSpPr" | "grpSpPr" | "extLst" => false,
        name => name != "sp" || is_filled(it),
    };
    let grounds = Vec::from_iter(shapes.filter(is_ground).map(place));
    slide.visit(&mut |tree| {
        if tree.name() != "spTree" || grounds.len() > MOST_SHAPES {
            return;
        }
        for shape in tree.elements_mut() {
            let own = place(shape);
            if grounds.iter().all(|ground| ground.zip(own).is_some_and(are_apart)) {
                let is_unseen = |run: &Element| {
                    let style = run.child("rPr").filter(|it| {
                        ["highlight", "ln", "effectLst", "hlinkClick"]
                            .iter()
                            .all(|name| it.child(name).is_none())
                    });
                    style.and_then(|it| it.child("solidFill")).is_some_and(is_white)
                };
                shape.visit(&mut |it| it.retain(|run| !is_unseen(run)));
            }
        }
    });
}

fn is_filled(shape: &Element) -> bool {
    let mut properties = shape.child("spPr").into_iter().flat_map(Element::elements);
    let fill = properties.find(|it| it.name().ends_with("Fill"));
    fill.map_or(shape.child("style").is_some(), |it| it.name() != "noFill")
}

fn are_apart((a, b): ([[i64; 2]; 2], [[i64; 2]; 2])) -> bool {
    let ends_before = |[corner, size]: [[i64; 2]; 2], [other, _]: [[i64; 2]; 2]| {
        (0..2).any(|axis| corner[axis].saturating_add(size[axis]) <= other[axis])
    };
    ends_before(a, b) || ends_before(b, a)
}

/// Whether three boxes without words are as thick as each other, stand on one line and differ in
/// length, as a chart's bars do.
pub(super) fn has_loose_bars(slide: &Element) -> bool {
    let is_bar = |it: &&Element| is_filled(it) && it.text().trim().is_empty();
    let shapes = slide.find_all("sp").into_iter().filter(is_bar).filter_map(place);
    let bars = Vec::from_iter(shapes.take(MOST_SHAPES));
    let has_bars = |along: usize| {
        // An upright bar stands on its lower edge, and a level one starts at its left.
        let base = |[corner, size]: &[[i64; 2]; 2]| {
            corner[along].saturating_add(if along == 1 { size[1] } else { 0 })
        };
        bars.iter().any(|first| {
            let thickness = first[1][1 - along];
            let alike = bars.iter().filter(|it| {
                base(it).abs_diff(base(first)) < NEAR && it[1][1 - along].abs_diff(thickness) < NEAR
            });
            let mut lengths = Vec::from_iter(alike.map(|it| it[1][along]));
            lengths.sort_unstable();
            lengths.dedup_by(|a, b| a.abs_diff(*b) < NEAR);
            lengths.len() > 2 && thickness.unsigned_abs() > 6 * NEAR
        })
    };
    has_bars(0) || has_bars(1)
}
