//! What a viewer adds to a page: the values in a form, typed text, strikes and comments. Most have
//! drawn themselves already; these are the ones that leave that to the viewer, or draw no letters.

use hayro::hayro_interpret::{
    hayro_syntax::{
        object::{self, Array, Dict, Name, Object},
        page::Page,
    },
    kurbo::{Affine, Line, Rect},
};

use super::{boxes::tick_box, highlights, letter::Letter, marks::Marks};

const HIDDEN_FLAGS: u32 = 1 << 1 | 1 << 5;
const PUSH_BUTTON_FLAG: u32 = 1 << 16;
const PASSWORD_FLAG: u32 = 1 << 13;
const DROP_DOWN_FLAG: u32 = 1 << 17;
const MAX_ANNOTATIONS: usize = 5_000;

enum Remark {
    Line(String),
    /// Its label, and where its words are.
    Passage(&'static str, Vec<Rect>),
}

#[derive(Default)]
pub(super) struct Remarks {
    all: Vec<Remark>,
    /// Whether there is handwriting that only a viewer would draw.
    pub has_undrawn_ink: bool,
}

impl Remarks {
    fn add(&mut self, label: &str, text: &str) {
        let words = Vec::from_iter(text.split_whitespace());
        if !words.is_empty() {
            self.all.push(Remark::Line(format!("[{label}: {}]\n", words.join(" "))));
        }
    }

    /// A line for each comment, stamp and marked passage.
    pub fn lines(self, letters: &[Letter]) -> String {
        let line = |remark| match remark {
            Remark::Line(line) => line,
            Remark::Passage(label, boxes) => highlights::of_marked(letters, |letter| {
                boxes.iter().any(|it| it.contains(letter.centre())).then_some(label)
            }),
        };
        self.all.into_iter().map(line).collect()
    }
}

/// Adds the annotations of `page` to `marks`, whose letters from `first_drawn` on are theirs.
pub(super) fn add(
    page: &Page<'_>,
    to_shown: Affine,
    marks: &mut Marks,
    first_drawn: usize,
) -> Remarks {
    let mut remarks = Remarks::default();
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
                // A list draws all its entries, and only tints those that are chosen.
                Some(Value::Chosen(text)) => {
                    drawn.retain(|letter| !is_inside(letter));
                    marks.letters.extend(typed(&text, area));
                }
                Some(Value::Text(text)) if !has_drawn() => marks.letters.extend(typed(&text, area)),
                _ => {}
            },
            "FreeText" if !has_drawn() => marks.letters.extend(typed(&contents, area)),
            "FreeText" | "Link" | "Popup" => {}
            kind => {
                let has_appearance = annotation.contains_key(b"AP");
                let boxes = marked_boxes(&annotation).into_iter();
                let boxes = Vec::from_iter(boxes.map(|it| to_shown.transform_rect_bbox(it)));
                match kind {
                    "Highlight" => remarks.all.push(Remark::Passage("Highlighted", boxes)),
                    "Circle" | "Square" => remarks.all.push(Remark::Passage("Ringed", boxes)),
                    "StrikeOut" => marks.lines.extend(
                        marked_boxes(&annotation).into_iter().map(|it| to_shown * middle_line(it)),
                    ),
                    _ if has_appearance => {}
                    "Stamp" => {
                        let name = annotation.get::<Name<'_>>(b"Name");
                        remarks.add("Stamp", name.as_ref().map_or("Draft", |it| it.as_str()));
                    }
                    "Line" | "PolyLine" => {
                        let points = |key: &[u8]| annotation.get::<Vec<f64>>(key);
                        match points(b"L").or_else(|| points(b"Vertices")).as_deref() {
                            Some(&[x0, y0, x1, y1])
                                if (x0 - x1).abs().min((y0 - y1).abs()) < 1.0 =>
                            {
                                marks.lines.push(to_shown * Line::new((x0, y0), (x1, y1)));
                            }
                            _ => remarks.has_undrawn_ink = true,
                        }
                    }
                    "Ink" | "Polygon" => remarks.has_undrawn_ink = true,
                    _ => {}
                }
                // A note's icon is no tick box, and a marker's stroke no picture.
                if matches!(kind, "Text" | "Highlight" | "FileAttachment") {
                    let is_apart = |it: &Rect| !area.inflate(3.0, 3.0).contains_rect(*it);
                    marks.frames.retain(is_apart);
                    marks.drawings.retain(is_apart);
                    marks.overlays.retain(is_apart);
                    marks.fills.retain(|it| is_apart(&it.area));
                }
                remarks.add("Comment", &contents);
            }
        }
    }
    marks.letters.append(&mut drawn);
    remarks
}

enum Value {
    Tick(bool),
    Text(String),
    Chosen(String),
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
        ("Ch", Some(value)) => {
            let options = inherited(b"Opt").and_then(Object::into_array);
            // An option may be a value and the words that are shown for it.
            let options = Vec::from_iter(options.iter().flat_map(Array::iter).map(strings));
            let shown = |value: String| {
                let option = options.iter().find(|it| it.first() == Some(&value));
                option.and_then(|it| it.last().cloned()).unwrap_or(value)
            };
            let text = Vec::from_iter(strings(value).into_iter().map(shown)).join(", ");
            Some(if flags & DROP_DOWN_FLAG == 0 { Value::Chosen(text) } else { Value::Text(text) })
        }
        (_, Some(value)) => Some(Value::Text(strings(value).concat())),
        _ => None,
    }
}

fn strings(value: Object<'_>) -> Vec<String> {
    match value {
        Object::String(text) => vec![text_string(&text)],
        Object::Array(all) => all.iter::<object::String<'_>>().map(|it| text_string(&it)).collect(),
        _ => Vec::new(),
    }
}

fn area(annotation: &Dict<'_>) -> Option<Rect> {
    let object::Rect { x0, y0, x1, y1 } = annotation.get(b"Rect")?;
    Some(Rect::new(x0, y0, x1, y1))
}

fn marked_boxes(annotation: &Dict<'_>) -> Vec<Rect> {
    const MOST_LINES: usize = 200;
    let numbers = annotation.get::<Vec<f64>>(b"QuadPoints").unwrap_or_default();
    let corner = |pair: &[f64]| Rect::from_origin_size((pair[0], pair[1]), (0.0, 0.0));
    let boxes =
        numbers.chunks_exact(8).filter_map(|it| it.chunks(2).map(corner).reduce(|a, b| a.union(b)));
    boxes.take(MOST_LINES).chain(area(annotation).filter(|_| numbers.is_empty())).collect()
}

fn middle_line(area: Rect) -> Line {
    Line::new((area.x0, area.center().y), (area.x1, area.center().y))
}

fn typed(text: &str, area: Rect) -> Option<Letter> {
    let words = Vec::from_iter(text.split_whitespace());
    (!words.is_empty()).then(|| Letter::written(words.join(" "), area))
}

pub(super) fn text_string(string: &object::String<'_>) -> String {
    let object = lopdf::Object::string_literal(string.as_bytes());
    lopdf::decode_text_string(&object).unwrap_or_default()
}
