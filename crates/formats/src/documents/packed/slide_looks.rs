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
/// A thicker shape is a panel for words to lie on.
const LARGEST_MARK: u64 = 40 * NEAR;

/// A shape's top left corner and its size, in EMU.
pub(super) type Place = [[i64; 2]; 2];

/// A filled shape that has no words.
pub(super) struct Patch {
    pub place: Place,
    pub hue: Option<&'static str>,
}

fn hue(fill: &Element, theme: &Theme) -> Option<&'static str> {
    let is_tint = |it: &&Element| it.child("lumOff").is_some_and(|it| it.has_value("80000"));
    let value = fill.elements().next().filter(|it| !is_tint(it))?.get("val")?;
    colour::hue(theme.colour(value).unwrap_or(value))
}

/// The lines for a slide's filled cells and highlights.
pub(super) fn remarks(slide: &Element, theme: &Theme) -> String {
    let hue = |fill: &Element| hue(fill, theme);
    let fill = |cell: &Element| hue(cell.child("tcPr")?.child("solidFill")?);
    colours::filled_cells(slide, ["tbl", "tr", "tc"], fill)
        + &colours::highlights(slide, &["t"], |run| {
            let properties = run.child("rPr")?;
            let style = |name| hue(properties.child(name)?);
            let unread = colours::is_unread(properties).then_some(colours::UNREAD);
            unread.or(colour::mark(style("highlight"), style("solidFill")))
        })
}

/// Whether a shape lies wholly beside a slide of this size.
pub(super) fn is_off_slide([corner, size]: Place, slide: [i64; 2]) -> bool {
    (0..2).any(|axis| corner[axis] >= slide[axis] || corner[axis].saturating_add(size[axis]) < 0)
}

/// Removes the white words that have nothing but a white slide behind them.
pub(super) fn hide_camouflaged(slide: &mut Element, templates: &[Element], theme: &Theme) {
    let layers = || [&*slide].into_iter().chain(templates);
    let is_usual = |layer: &Element| {
        let maps = ["clrMap", "overrideClrMapping"].into_iter().flat_map(|it| layer.find_all(it));
        maps.into_iter().all(|it| it.get("bg1") == Some("lt1"))
    };
    let is_white_in_digits = |digits: &str| digits.eq_ignore_ascii_case("FFFFFF");
    let is_paper_white =
        theme.colour("lt1").is_some_and(is_white_in_digits) && layers().all(is_usual);
    let is_white = |fill: &Element| {
        let plain = fill.elements().next().filter(|it| it.children.is_empty());
        plain.is_some_and(|it| {
            it.get("val").is_some_and(is_white_in_digits) || it.has_value("bg1") && is_paper_white
        })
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
        if tree.name() != "spTree" {
            return;
        }
        for shape in tree.elements_mut() {
            if is_clear_of(place(shape), &grounds) {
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

/// Whether a shape is known to lie on none of `grounds`.
pub(super) fn is_clear_of(own: Option<Place>, grounds: &[Option<Place>]) -> bool {
    grounds.len() <= MOST_SHAPES && grounds.iter().all(|it| it.zip(own).is_some_and(are_apart))
}

fn are_apart((a, b): (Place, Place)) -> bool {
    let ends_before = |[corner, size]: Place, [other, _]: Place| {
        (0..2).any(|axis| corner[axis].saturating_add(size[axis]) <= other[axis])
    };
    ends_before(a, b) || ends_before(b, a)
}

/// Whether a slide's shapes make a chart, or ring something.
pub(super) fn has_loose_chart(slide: &Element, theme: &Theme) -> bool {
    let mut shapes = slide.find_all("sp");
    shapes.retain(|it| it.text().trim().is_empty());
    let is_one_of = |shape: &Element, outlines: &[&str]| {
        let outline = shape.child("spPr").and_then(|it| it.child("prstGeom")?.get("prst"));
        outline.is_some_and(|it| outlines.contains(&it))
    };
    let (shapes, unfilled): (Vec<_>, Vec<_>) = shapes.into_iter().partition(|it| is_filled(it));
    let patch = |shape: &&Element| {
        let fill = shape.child("spPr").and_then(|it| it.child("solidFill"));
        Some(Patch { place: place(shape)?, hue: fill.and_then(|it| hue(it, theme)) })
    };
    shapes.iter().filter(|it| is_one_of(it, &["pie", "blockArc"])).count() > 1
        || unfilled.iter().any(|it| is_one_of(it, &["ellipse"]))
        || make_a_chart(&Vec::from_iter(shapes.iter().filter_map(patch)))
}

/// Whether they say something by their lengths or their colours.
pub(super) fn make_a_chart(patches: &[Patch]) -> bool {
    let patches = &patches[..patches.len().min(MOST_SHAPES)];
    patches.iter().any(|it| is_a_bar(it, patches) || is_a_traffic_light(it, patches))
}

/// Whether boxes as thick as `first` have three lengths. Bars stand on one line, but for the thin
/// ones of a schedule.
fn is_a_bar(first: &Patch, patches: &[Patch]) -> bool {
    let has_bars = |along: usize| {
        // An upright bar stands on its lower edge, and a level one starts at its left.
        let base = |[corner, size]: Place| {
            corner[along].saturating_add(if along == 1 { size[1] } else { 0 })
        };
        let thickness = first.place[1][1 - along];
        let may_float = along == 0 && thickness.unsigned_abs() <= LARGEST_MARK;
        let alike = patches.iter().map(|it| it.place).filter(|&it| {
            (may_float || base(it).abs_diff(base(first.place)) < NEAR)
                && it[1][1 - along].abs_diff(thickness) < NEAR
        });
        let mut lengths = Vec::from_iter(alike.map(|it| it[1][along]));
        lengths.sort_unstable();
        lengths.dedup_by(|a, b| a.abs_diff(*b) < NEAR);
        lengths.len() > 2 && thickness.unsigned_abs() > 6 * NEAR
    };
    has_bars(0) || has_bars(1)
}

/// Whether `first` is small and red, and there is a green one of its size.
fn is_a_traffic_light(first: &Patch, patches: &[Patch]) -> bool {
    let size = first.place[1];
    let is_as_large = |it: &Patch| (0..2).all(|axis| it.place[1][axis].abs_diff(size[axis]) < NEAR);
    first.hue == Some("red")
        && size.iter().all(|side| side.unsigned_abs() <= LARGEST_MARK)
        && patches.iter().any(|it| it.hue == Some("green") && is_as_large(it))
}
