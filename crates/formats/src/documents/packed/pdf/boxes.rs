//! The drawn boxes that stand for a character: a printed form's ticks, and the bars of a redaction.

use hayro::hayro_interpret::kurbo::{Rect, Shape};

use super::{
    letter::Letter,
    marks::{Fill, Marks},
};
use crate::documents::notation;

/// Each is compared with all the letters.
const MOST_BOXES: usize = 500;

pub(super) fn is_tick_box(frame: &Rect) -> bool {
    (5.0..16.0).contains(&frame.width()) && (frame.width() - frame.height()).abs() < 1.5
}

pub(super) fn tick_box(area: Rect, is_ticked: bool) -> Letter {
    Letter { width: area.width(), ..Letter::written(notation::tick_box(is_ticked).into(), area) }
}

/// Makes a letter of each small square or ring, as a form has once it is printed to a PDF.
pub(super) fn add_ticks(marks: &mut Marks) {
    let mut boxes =
        Vec::from_iter(marks.frames.iter().copied().filter(is_tick_box).take(MOST_BOXES));
    boxes.dedup_by(|next, frame| frame.contains(next.center()));
    for frame in boxes {
        let around = frame.inflate(3.0, 3.0);
        let mut inside =
            marks.letters.iter().filter(|it| frame.contains(it.centre()) && !it.is_space());
        // A letter in a box speaks for itself.
        if inside.next().is_none() {
            let is_tick = |it: &Rect| around.contains_rect(*it) && frame.contains(it.center());
            // A key to a chart is filled to its edge with a colour.
            let is_dot = |it: &Fill| {
                is_tick(&it.area)
                    && (it.is_black() || !it.is_pale() && it.area.area() < 0.7 * frame.area())
            };
            let is_ticked = marks.drawings.iter().chain(&marks.images).any(is_tick)
                || marks.fills.iter().any(is_dot);
            marks.drawings.retain(|it| !is_tick(it));
            marks.letters.push(tick_box(frame, is_ticked));
        }
        marks.lines.retain(|line| !around.contains_rect(line.bounding_box()));
    }
}

/// Puts a mark for each black bar in a line of print, and drops the black letters on it.
pub(super) fn add_redactions(marks: &mut Marks) {
    let Marks { fills, letters, .. } = marks;
    let bars = fills.iter().enumerate().filter(|(_, it)| {
        it.is_opaque_box
            && it.is_black()
            && (5.0..30.0).contains(&it.area.height())
            && it.area.width() > 1.5 * it.area.height()
    });
    for (index, &Fill { area, has_covered_letters, .. }) in bars.take(MOST_BOXES) {
        let is_on_it = |it: &Letter| area.contains(it.centre());
        // Some programs make a frame of a black box under a white one.
        let is_painted_over =
            fills[index..].iter().any(|it| !it.is_black() && it.area.contains(area.center()));
        let line = area.inflate(area.height(), 0.0);
        let is_in_a_line =
            has_covered_letters || letters.iter().any(|it| line.contains(it.centre()));
        let is_a_ground = letters.iter().any(|it| is_on_it(it) && !it.is_dark && !it.is_space());
        if is_in_a_line && !is_painted_over && !is_a_ground {
            letters.retain(|letter| !is_on_it(letter));
            let mark = Letter::written(notation::BLACKED_OUT.into(), area.inflate(-2.0, 0.0));
            letters.push(Letter { width: area.width() - 4.0, ..mark });
        }
    }
}
