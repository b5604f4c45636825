//! What a viewer adds to a page: the values in a form, typed text, strikes and comments. Most have
//! drawn themselves already; these are the ones that leave that to the viewer, or draw no letters.

use hayro::hayro_interpret::{
    hayro_cmap::BfString,
    hayro_syntax::{
        object::{self, Array, Dict, Name, Object},
        page::Page,
    },
    kurbo::{Affine, Line, Point, Rect, Vec2},
};

use super::marks::{Letter, Marks};
use crate::documents::notation;

const HIDDEN_FLAGS: u32 = 1 << 1 | 1 << 5;
const PUSH_BUTTON_FLAG: u32 = 1 << 16;
const PASSWORD_FLAG: u32 = 1 << 13;
const LARGEST_FONT: f64 = 10.0;
const MAX_ANNOTATIONS: usize = 5_000;

/// Adds the annotations of `page` to `marks`, whose letters from `first_drawn` on are theirs. Gives
/// a line for each comment.
pub(super) fn add(
    page: &Page<'_>,
    to_shown: Affine,
    marks: &mut Marks,
    first_drawn: usize,
) -> String {
    let mut comments = String::new();
    let mut drawn = marks.letters.split_off(first_drawn.min(marks.letters.len()));
    let list = page.raw().get::<Array<'_>>(b"Annots");
    for annotation in list.iter().flat_map(Array::iter::<Dict<'_>>).take(MAX_ANNOTATIONS) {
        let (Some(kind), Some(area)) = (annotation.get::<Name<'_>>(b"Subtype"), area(&annotation))
        else {
            continue;
        };
        if annotation.get::<u32>(b"F").unwrap_or(0) & HIDDEN_FLAGS != 0 {
            continue;
        }
        let area = to_shown.transform_rect_bbox(area);
        let contents = annotation.get(b"Contents").map(|it| text_string(&it)).unwrap_or_default();
        let is_inside = |letter: &Letter| area.contains(letter.centre());
        let has_drawn = || drawn.iter().any(is_inside);
        match kind.as_str() {
            "Widget" => match field_value(&annotation) {
                Some(Value::Tick(is_ticked)) => {
                    drawn.retain(|letter| !is_inside(letter));
                    marks.drawings.retain(|it| !area.inflate(1.0, 1.0).contains_rect(*it));
                    marks
                        .frames
                        .retain(|frame| !frame.overlaps(area) || frame.area() > 4.0 * area.area());
                    marks.lines.retain(|line| {
                        !area.inflate(1.0, 1.0).contains_rect(Rect::from_points(line.p0, line.p1))
                    });
                    marks.letters.push(tick_box(area, is_ticked));
                }
                Some(Value::Text(text)) if !has_drawn() => marks.letters.extend(typed(&text, area)),
                _ => {}
            },
            "FreeText" if !has_drawn() => marks.letters.extend(typed(&contents, area)),
            "FreeText" | "Link" | "Popup" => {}
            kind => {
                // A note's icon is no tick box, and a marker's stroke no picture.
                if matches!(kind, "Text" | "Highlight" | "FileAttachment") {
                    let around = area.inflate(1.0, 1.0);
                    marks.frames.retain(|it| !around.contains_rect(*it));
                    marks.drawings.retain(|it| !around.contains_rect(*it));
                } else if kind == "StrikeOut" {
                    marks.lines.extend(strikes(&annotation).into_iter().map(|it| to_shown * it));
                }
                if !contents.trim().is_empty() {
                    let words = Vec::from_iter(contents.split_whitespace());
                    comments += &format!("[Comment: {}]\n", words.join(" "));
                }
            }
        }
    }
    marks.letters.append(&mut drawn);
    comments
}

/// Makes a letter of each small square frame, as a form has once it is printed to a PDF.
pub(super) fn add_drawn_tick_boxes(marks: &mut Marks) {
    let is_tick_box = |frame: &Rect| {
        (5.0..16.0).contains(&frame.width()) && (frame.width() - frame.height()).abs() < 1.5
    };
    let mut boxes = Vec::from_iter(marks.frames.iter().copied().filter(is_tick_box).take(500));
    boxes.dedup_by(|next, frame| frame.contains(next.center()));
    for frame in boxes {
        let around = frame.inflate(3.0, 3.0);
        let mut inside =
            marks.letters.iter().filter(|it| frame.contains(it.centre()) && !it.is_space());
        // A letter in a box speaks for itself.
        if inside.next().is_none() {
            let is_tick = |it: &Rect| around.contains_rect(*it) && frame.contains(it.center());
            let is_ticked = marks.drawings.iter().chain(&marks.images).any(is_tick);
            marks.drawings.retain(|it| !is_tick(it));
            marks.letters.push(tick_box(frame, is_ticked));
        }
        marks.lines.retain(|line| !around.contains_rect(Rect::from_points(line.p0, line.p1)));
    }
}

enum Value {
    Tick(bool),
    Text(String),
}

fn field_value(widget: &Dict<'_>) -> Option<Value> {
    let lineage = std::iter::successors(Some(widget.clone()), |field| field.get(b"Parent"));
    let lineage: Vec<Dict<'_>> = lineage.take(16).collect();
    let inherited = |key: &[u8]| lineage.iter().find_map(|field| field.get::<Object<'_>>(key));
    let flags = lineage.iter().find_map(|field| field.get::<u32>(b"Ff")).unwrap_or(0);
    match (inherited(b"FT")?.into_name()?.as_str(), inherited(b"V")) {
        _ if flags & (PUSH_BUTTON_FLAG | PASSWORD_FLAG) != 0 => None,
        ("Btn", value) => {
            let state = widget.get::<Name<'_>>(b"AS").or_else(|| value?.into_name());
            Some(Value::Tick(state.is_some_and(|state| state.as_str() != "Off")))
        }
        (_, Some(Object::String(text))) => Some(Value::Text(text_string(&text))),
        (_, Some(Object::Array(chosen))) => {
            let chosen = chosen.iter::<object::String<'_>>().map(|it| text_string(&it));
            Some(Value::Text(Vec::from_iter(chosen).join(", ")))
        }
        _ => None,
    }
}

fn area(annotation: &Dict<'_>) -> Option<Rect> {
    let object::Rect { x0, y0, x1, y1 } = annotation.get(b"Rect")?;
    Some(Rect::new(x0, y0, x1, y1))
}

/// A line through the middle of each box that the annotation marks.
fn strikes(annotation: &Dict<'_>) -> Vec<Line> {
    let numbers = annotation.get::<Vec<f64>>(b"QuadPoints").unwrap_or_default();
    let corner = |pair: &[f64]| Rect::from_origin_size((pair[0], pair[1]), (0.0, 0.0));
    let boxes =
        numbers.chunks_exact(8).filter_map(|it| it.chunks(2).map(corner).reduce(|a, b| a.union(b)));
    let boxes = boxes.chain(area(annotation).filter(|_| numbers.is_empty()));
    boxes.map(|it| Line::new((it.x0, it.center().y), (it.x1, it.center().y))).collect()
}

fn tick_box(area: Rect, is_ticked: bool) -> Letter {
    Letter { width: area.width(), ..written(notation::tick_box(is_ticked).into(), area) }
}

fn typed(text: &str, area: Rect) -> Option<Letter> {
    let words = Vec::from_iter(text.split_whitespace());
    (!words.is_empty()).then(|| written(words.join(" "), area))
}

/// `text` as one glyph on the first line of `area`.
fn written(text: String, area: Rect) -> Letter {
    let size = LARGEST_FONT;
    let middle = area.y0 + area.height().min(2.2 * size) / 2.0;
    Letter {
        width: area.width().min(text.chars().count() as f64 * size / 2.0),
        text: BfString::String(text),
        origin: Point::new(area.x0, middle + size * 0.33),
        direction: Vec2::new(1.0, 0.0),
        size,
        is_mirrored: false,
        is_invisible: false,
    }
}

pub(super) fn text_string(string: &object::String<'_>) -> String {
    let object = lopdf::Object::string_literal(string.as_bytes());
    lopdf::decode_text_string(&object).unwrap_or_default()
}
