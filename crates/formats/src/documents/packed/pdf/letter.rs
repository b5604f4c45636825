//! One glyph on a page: what it says, and where it stands.

use std::cell::Cell;

use hayro::hayro_interpret::{
    font::Glyph,
    hayro_cmap::{BfString, WritingMode},
    kurbo::{Affine, Point, Rect, Shape, Vec2},
};

const UNITS_PER_EM: f64 = 1000.0;

#[derive(Clone)]
pub(super) struct Letter {
    pub text: BfString,
    pub origin: Point,
    /// A unit vector along its line.
    pub direction: Vec2,
    pub width: f64,
    pub size: f64,
    pub is_mirrored: bool,
    /// As is the text that OCR lays over a scan.
    pub is_invisible: bool,
    /// Whether it could not be seen on black.
    pub is_dark: bool,
    /// What its colour sets it apart by.
    pub mark: crate::documents::colour::Hue,
    /// Known once the page's words have been made.
    pub is_struck: Cell<bool>,
}

impl Letter {
    pub fn of(glyph: &Glyph<'_>, transform: Affine, mode: WritingMode) -> Self {
        let [a, b, c, d, x, y] = transform.as_coeffs();
        let (along, up) = (Vec2::new(a, b), Vec2::new(c, d));
        let advance = match glyph {
            Glyph::Outline(glyph) => glyph.advance_width(),
            Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let scale = along.length().max(f64::MIN_POSITIVE);
        let mut width = f64::from(advance.unwrap_or(500.0)).abs() * scale;
        let mut direction = along / scale;
        let mut size = up.cross(direction).abs() * UNITS_PER_EM;
        // A font that is drawn by commands can have any units.
        if matches!(glyph, Glyph::Type3(_)) && width > 2.0 * size {
            size = 2.0 * width;
        }
        if mode == WritingMode::Vertical {
            (direction, width) = (direction.turn_90(), size);
        }
        let text = match glyph.as_unicode() {
            Some(BfString::Char('0'..='9')) if is_bar(glyph, advance) => BfString::Char('−'),
            text => text.unwrap_or(BfString::Char(char::REPLACEMENT_CHARACTER)),
        };
        let is_mirrored = matches!(glyph, Glyph::Outline(_)) && up.cross(along) < 0.0;
        Self {
            text,
            origin: Point::new(x, y),
            direction,
            width,
            size,
            is_mirrored,
            is_invisible: false,
            is_dark: true,
            mark: None,
            is_struck: Cell::new(false),
        }
    }

    /// `text` as one glyph on the first line of `area`.
    pub fn written(text: String, area: Rect) -> Self {
        const SIZE: f64 = 10.0;
        let middle = area.y0 + area.height().min(2.2 * SIZE) / 2.0;
        Self {
            width: area.width().min(text.chars().count() as f64 * SIZE / 2.0),
            text: BfString::String(text),
            origin: Point::new(area.x0, middle + SIZE * 0.33),
            direction: Vec2::new(1.0, 0.0),
            size: SIZE,
            is_mirrored: false,
            is_invisible: false,
            is_dark: true,
            mark: None,
            is_struck: Cell::new(false),
        }
    }

    pub fn is_space(&self) -> bool {
        match &self.text {
            BfString::Char(character) => character.is_whitespace(),
            BfString::String(cluster) => cluster.trim().is_empty(),
        }
    }

    pub fn centre(&self) -> Point {
        let rise = self.size * if self.is_mirrored { -0.3 } else { 0.3 };
        self.origin + self.direction * self.width / 2.0 - self.direction.turn_90() * rise
    }
}

/// Publishers' fonts of signs call their minus `2`, which would make 25.4 of −5.4.
fn is_bar(glyph: &Glyph<'_>, advance: Option<f32>) -> bool {
    const WIDEST_USUAL_DIGIT: f32 = 700.0;
    let Glyph::Outline(glyph) = glyph else { return false };
    advance.is_some_and(|advance| advance > WIDEST_USUAL_DIGIT) && {
        let shape = glyph.outline().bounding_box();
        shape.width() > 5.0 * shape.height()
    }
}
