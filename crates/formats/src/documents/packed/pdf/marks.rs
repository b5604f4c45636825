//! What a page paints, as hayro would draw it: so the text is that of the picture. What is clipped,
//! switched off, painted over or white on white is left out.

use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint, SoftMask,
    font::{Glyph, GlyphRun},
    hayro_cmap::{BfString, WritingMode},
    hayro_syntax::object::{self, Dict},
    kurbo::{Affine, BezPath, Line, PathEl, PathSeg, Point, Rect, Shape, Vec2},
};

use super::annotations::text_string;

/// Forms can draw each other a billion times over, and the interpreter cannot be told to stop.
const MAX_STEPS: usize = 3_000_000;
/// A filled box that is no thicker, in points, is a line.
const THICKEST_RULE: f64 = 2.5;
/// Of filled boxes, which are each compared with all the letters.
const MAX_COVERS: usize = 3_000;
/// A rounded box has no more.
const MOST_SEGMENTS_OF_A_FRAME: usize = 10;
const UNITS_PER_EM: f64 = 1000.0;

/// One glyph.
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
}

impl Letter {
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

/// Positions are in points from the top left corner of the page as it is shown.
#[derive(Default)]
pub(super) struct Marks {
    pub letters: Vec<Letter>,
    pub lines: Vec<Line>,
    /// Stroked boxes.
    pub frames: Vec<Rect>,
    /// Where pictures are.
    pub images: Vec<Rect>,
    /// Where curves and slanting lines are: charts, handwriting, or letters made into outlines.
    pub drawings: Vec<Rect>,
    /// Boxes that are filled with a strong colour.
    pub solids: Vec<Rect>,
    /// Where white letters can be seen.
    grounds: Vec<Rect>,
    clips: Vec<Rect>,
    open_groups: usize,
    /// For each open span of marked content, its first letter and the text that stands for it.
    spans: Vec<(usize, Option<String>)>,
    covers: usize,
    steps: usize,
}

impl Marks {
    pub fn on(page: Rect) -> Self {
        Self { clips: vec![page], ..Self::default() }
    }

    /// Invisible letters count where they spell out a picture, or are all that the page has.
    pub fn drop_hidden_letters(&mut self) {
        if self.letters.iter().any(|letter| !letter.is_invisible) {
            let pictures = || self.images.iter().chain(&self.drawings).take(MAX_COVERS);
            let is_on_picture = |it: &Letter| pictures().any(|area| area.contains(it.centre()));
            self.letters.retain(|letter| !letter.is_invisible || is_on_picture(letter));
        }
    }

    /// Whether it has a rule or a frame at most.
    pub fn is_blank(&self) -> bool {
        let is_rule = |area: &Rect| area.width().min(area.height()) <= THICKEST_RULE;
        self.images.is_empty()
            && self.drawings.is_empty()
            && self.lines.len().max(self.grounds.len()) <= 4
            && self.grounds.iter().all(is_rule)
    }

    fn clip(&self) -> Rect {
        self.clips.last().copied().unwrap_or_default()
    }

    /// Unwinds out of the interpreter once the page has taken too long.
    fn spend(&mut self, steps: usize) {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            std::panic::resume_unwind(Box::new("a drawing is too large or contains itself"));
        }
    }

    fn fill(&mut self, area: Rect, props: &DrawProps<'_>) {
        let Point { x, y } = area.center();
        let [.., alpha] = colour(&props.paint);
        if area.height() <= THICKEST_RULE || area.width() <= THICKEST_RULE {
            let ends = match area.width() > area.height() {
                true => Line::new((area.x0, y), (area.x1, y)),
                false => Line::new((x, area.y0), (x, area.y1)),
            };
            // A table's shading has narrow pieces too.
            let is_shading = is_pale(&props.paint) && area.width().min(area.height()) > 1.1;
            self.lines.extend((!is_shading && !is_white(&props.paint)).then_some(ends));
        } else if alpha == u8::MAX
            && matches!((&props.paint, props.blend_mode), (Paint::Color(_), BlendMode::Normal))
            && props.soft_mask.is_none()
            && self.open_groups == 0
            && self.spans.iter().all(|(_, text)| text.is_none())
            && self.covers < MAX_COVERS
        {
            self.covers += 1;
            let area = area.intersect(self.clip());
            self.letters.retain(|letter| letter.is_invisible || !area.contains(letter.centre()));
        }
    }

    fn push_clip(&mut self, area: Rect) {
        self.spend(1);
        self.clips.push(area.intersect(self.clip()));
    }
}

impl<'a> Device<'a> for Marks {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        self.spend(run.glyphs().len());
        let is_invisible = matches!(mode, DrawMode::Invisible) || colour(&props.paint)[3] == 0;
        let needs_ground = !is_invisible && is_white(&props.paint);
        // An outline is painted over the same letters' fill.
        let first = run.glyphs().first().map(|it| props.transform * it.transform() * Point::ZERO);
        let repeated = self.letters.len().checked_sub(run.glyphs().len());
        if matches!(mode, DrawMode::Stroke(_))
            && repeated.map(|it| self.letters[it].origin) == first
        {
            return;
        }
        for glyph in run.glyphs() {
            let transform = props.transform * glyph.transform();
            let letter = Letter { is_invisible, ..letter(glyph, transform, run.writing_mode()) };
            let centre = letter.centre();
            let mut grounds = self.grounds.iter().rev().take(MAX_COVERS);
            // A word that is cut off is kept whole, since part of a number would be another number.
            let ends_a_word = self.letters.last().is_some_and(|last| {
                let end = last.origin + last.direction * last.width;
                !last.is_space() && end.distance(letter.origin) < letter.size * 0.12
            });
            if (ends_a_word || self.clip().inflate(1.0, 1.0).contains(centre))
                && letter.size > 0.5
                && (!needs_ground || grounds.any(|ground| ground.contains(centre)))
            {
                self.letters.push(letter);
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        self.spend(1);
        let path = props.transform * path;
        let is_filled = !matches!(mode, DrawMode::Stroke(_));
        if is_filled && !is_white(&props.paint) {
            self.grounds.push(path.bounding_box().intersect(self.clip()));
        }
        let parts =
            Vec::from_iter(path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))));
        for part in &parts {
            let area = part.bounding_box();
            if !area.inflate(1.0, 1.0).overlaps(self.clip()) {
                continue;
            }
            let segments = Vec::from_iter(part.path_segments(0.1));
            let straight = Vec::from_iter(segments.iter().filter_map(level_or_upright));
            let is_rule = area.width().min(area.height()) <= THICKEST_RULE;
            let is_box = straight.len() == segments.len() && segments.len() <= 5;
            let is_frame = straight.len() >= 3 && segments.len() <= MOST_SEGMENTS_OF_A_FRAME;
            if is_filled && is_frame && !is_rule && !is_pale(&props.paint) {
                self.solids.push(area);
            }
            match is_filled {
                // Several boxes in one path may be a frame with a hole.
                true if is_rule || is_box && parts.len() == 1 => self.fill(area, &props),
                // White rules part a table's coloured cells.
                false if is_box && is_white(&props.paint) => {
                    let mut grounds = self.grounds.iter().rev().take(MAX_COVERS);
                    if grounds.any(|ground| ground.inflate(1.0, 1.0).overlaps(area)) {
                        self.lines.extend(straight);
                    }
                }
                _ if is_white(&props.paint) => continue,
                true if is_box => {}
                false if is_box || is_frame => {
                    self.frames.extend(is_frame.then_some(area));
                    self.lines.extend(straight);
                }
                _ if is_frame && area.width() > 20.0 => {}
                _ => self.drawings.push(area.intersect(self.clip())),
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.spend(1);
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.transform_rect_bbox(pixels).intersect(self.clip());
        self.grounds.push(area);
        // A few pixels that are stretched make a shade or a rule.
        self.images.extend((image.width().min(image.height()) > 4).then_some(area));
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.push_clip(clip.path.bounding_box());
    }

    fn push_clip_rect(&mut self, area: &Rect) {
        self.push_clip(*area);
    }

    fn pop_clip(&mut self) {
        self.clips.truncate((self.clips.len() - 1).max(1));
    }

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode) {
        self.open_groups += 1;
    }

    fn pop_transparency_group(&mut self) {
        self.open_groups = self.open_groups.saturating_sub(1);
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|it| it.get::<object::String<'_>>(b"ActualText"));
        self.spans.push((self.letters.len(), text.map(|text| text_string(&text))));
    }

    /// A ligature or a cluster of glyphs says which characters it stands for.
    fn end_marked_content(&mut self) {
        const LONGEST_CLUSTER: usize = 8;
        let Some((start, Some(text))) = self.spans.pop() else { return };
        if let Some([first, rest @ ..]) = self.letters.get_mut(start..)
            && rest.len() < LONGEST_CLUSTER
            && (1..=LONGEST_CLUSTER).contains(&text.chars().count())
        {
            first.text = BfString::String(text);
            first.width += rest.iter().map(|letter| letter.width).sum::<f64>();
            self.letters.truncate(start + 1);
        }
    }
}

fn letter(glyph: &Glyph<'_>, transform: Affine, mode: WritingMode) -> Letter {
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
    Letter {
        text,
        origin: Point::new(x, y),
        direction,
        width,
        size,
        is_mirrored,
        is_invisible: false,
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

fn level_or_upright(segment: &PathSeg) -> Option<Line> {
    let PathSeg::Line(line) = *segment else { return None };
    let step = line.p1 - line.p0;
    (step.x.abs().min(step.y.abs()) < 0.5).then_some(line)
}

/// A pattern counts as black.
fn colour(paint: &Paint<'_>) -> [u8; 4] {
    match paint {
        Paint::Color(colour) => colour.to_rgba().to_rgba8(),
        Paint::Pattern(_) => [0, 0, 0, u8::MAX],
    }
}

fn is_pale(paint: &Paint<'_>) -> bool {
    colour(paint)[..3].iter().all(|&channel| channel > 190)
}

fn is_white(paint: &Paint<'_>) -> bool {
    colour(paint)[..3].iter().all(|&channel| channel > 252)
}
