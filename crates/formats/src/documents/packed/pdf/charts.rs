//! Charts that are drawn as plain boxes, and so look to a parser like a table's shading.

use std::ops::Range;

use hayro::hayro_interpret::kurbo::Rect;

use super::{
    letter::Letter,
    marks::{Fill, Marks},
};
use crate::documents::colour;

/// Each is compared with all the others.
const MOST_BARS: usize = 500;

/// Whether the boxes between the heights `body` say something by their lengths or their colours.
pub(super) fn has_chart(marks: &Marks, body: Range<f64>) -> bool {
    let is_empty =
        |bar: &Rect| !marks.letters.iter().any(|it| bar.contains(it.centre()) && !it.is_space());
    let fills = || marks.fills.iter().filter(|it| !it.is_white()).take(MOST_BARS);
    let strong = Vec::from_iter(fills().filter(|it| !it.is_pale()).map(|it| it.area));
    let has_strong_bars = [upright, level].into_iter().any(|turn| {
        strong.iter().any(|first| match &unequal_neighbours(*first, &strong, turn)[..] {
            [] => false,
            [second] => is_empty(first) && is_empty(second),
            _ => true,
        })
    });
    // A form's empty fields are pale or outlined too, but they differ in width and not in height.
    let frames = marks.frames.iter().copied().take(MOST_BARS);
    let faint = Vec::from_iter(fills().filter(|it| it.is_pale()).map(|it| it.area).chain(frames));
    let has_faint_bars = || {
        faint.iter().any(|first| {
            let others = unequal_neighbours(*first, &faint, upright);
            others.len() > 1 && others.iter().chain([first]).all(is_empty)
        })
    };
    // As in a schedule or a column of traffic lights. A colour that has print on it is only a ground.
    let has_colour_code = || {
        let vivid = fills().filter(|it| it.is_vivid() && body.contains(&it.area.center().y));
        let (empty, printed): (Vec<&Fill>, Vec<_>) = vivid.partition(|it| is_empty(&it.area));
        let is_code = |fill: &&&Fill| {
            fill.area.size().min_side() >= 5.0
                && fill.area.size().max_side() >= 12.0
                && printed.iter().all(|it| it.colour != fill.colour)
        };
        empty.iter().filter(is_code).count() > 2
    };
    let is_cell = |area: Rect| {
        let print = || marks.letters.iter().filter(|it| !it.is_space());
        let is_label = |it: &Letter| {
            it.centre().x < area.x0
                && (area.y0..area.y1).contains(&it.centre().y)
                && (it.size..3.0 * it.size).contains(&area.height())
                && area.width() > it.size
        };
        let is_heading =
            |it: &Letter| it.centre().y < area.y0 && (area.x0..area.x1).contains(&it.centre().x);
        print().any(is_label) && print().any(is_heading)
    };
    let is_coloured = |fill: &&Fill| {
        let [channels @ .., _] = fill.colour;
        !fill.is_pale() && colour::hue_of(channels).is_some_and(|it| !colour::is_neutral(it))
    };
    // One is enough, anywhere on the page, if it has a row's label beside it and a heading over it.
    let has_filled_cell = || {
        let cells = fills().filter(is_coloured).filter(|it| is_cell(it.area));
        let cells = Vec::from_iter(cells.map(|it| it.colour));
        let printed = fills().filter(|it| cells.contains(&it.colour) && !is_empty(&it.area));
        let grounds = Vec::from_iter(printed.map(|it| it.colour));
        cells.iter().any(|it| !grounds.contains(it))
    };
    // A form's fields are pale or grey too, but they line up, or have their labels between them.
    let has_faint_schedule = || {
        let cells = fills().filter(|it| !is_coloured(it) && is_empty(&it.area) && is_cell(it.area));
        let cells = Vec::from_iter(cells);
        let is_step = |(upper, lower): (&Fill, &Fill)| {
            let [a, b] = [upper.area, lower.area];
            let has_twin = |area: Rect, row: Rect| {
                let place = (area.center().x, row.center().y);
                fills().any(|it| it.colour == upper.colour && it.area.contains(place))
            };
            upper.colour == lower.colour
                && (-1.0..2.0 * a.height()).contains(&(b.y0 - a.y1))
                && (a.x0 - b.x0).abs() > a.height()
                && !(has_twin(a, b) && has_twin(b, a))
                && is_empty(&a.union(b))
        };
        cells.iter().any(|upper| cells.iter().any(|lower| is_step((upper, lower))))
    };
    has_strong_bars
        || has_faint_bars()
        || has_colour_code()
        || has_filled_cell()
        || has_faint_schedule()
}

fn upright(bar: Rect) -> Rect {
    bar
}

fn level(bar: Rect) -> Rect {
    Rect::new(bar.y0, bar.x0, bar.y1, bar.x1)
}

/// The boxes that are as thick as `first` and stand on one line with it, each of another length.
fn unequal_neighbours(first: Rect, boxes: &[Rect], turn: fn(Rect) -> Rect) -> Vec<Rect> {
    let is_near = |a: f64, b: f64| (a - b).abs() < 1.0;
    let model = turn(first);
    let is_alike = |other: &Rect| {
        let other = turn(*other);
        is_near(other.width(), model.width())
            && (is_near(other.y1, model.y1) || is_near(other.y0, model.y0))
            && !is_near(other.x0, model.x0)
            && !is_near(other.height(), model.height())
    };
    let mut bars = Vec::from_iter(boxes.iter().copied().filter(is_alike));
    bars.dedup_by(|a, b| is_near(turn(*a).height(), turn(*b).height()));
    bars
}
