//! What a page paints, as hayro would draw it: so the text is that of the picture. What is clipped,
//! switched off, painted over or white on white is left out.

use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint, SoftMask,
    font::GlyphRun,
    hayro_cmap::BfString,
    hayro_syntax::object::{self, Dict},
    kurbo::{Affine, BezPath, Line, PathEl, PathSeg, Point, Rect, Shape},
};

use super::{annotations::text_string, backdrop, boxes::is_tick_box, flaws::BODY, letter::Letter};
use crate::documents::colour;

/// Forms can draw each other a billion times over, and the interpreter cannot be told to stop.
const MAX_STEPS: usize = 3_000_000;
/// A filled box that is no thicker, in points, is a line.
const THICKEST_RULE: f64 = 2.5;
const TALLEST_WAVE: f64 = 3.0;
/// Of filled boxes, which are each compared with all the letters.
const MAX_COVERS: usize = 3_000;
const MOST_SEGMENTS_OF_A_FRAME: usize = 10;
/// Browsers draw a corner, or a quarter of a ring, as up to eight curves.
const MOST_CURVES_OF_A_FRAME: usize = 32;
/// In points. Larger letters are a watermark or a title.
const LARGEST_PRINT: f64 = 24.0;

/// A filled box, which may be rounded.
pub(super) struct Fill {
    pub area: Rect,
    pub colour: [u8; 4],
    /// Whether it hides all that is in its area.
    pub is_opaque_box: bool,
    pub has_covered_letters: bool,
}

impl Fill {
    pub fn is_black(&self) -> bool {
        is_black(self.colour)
    }

    pub fn is_pale(&self) -> bool {
        is_pale(self.colour)
    }

    pub fn is_white(&self) -> bool {
        is_white(self.colour)
    }

    pub fn is_vivid(&self) -> bool {
        let [red, green, blue, _] = self.colour;
        red.max(green).max(blue) - red.min(green).min(blue) > 90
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
    pub fills: Vec<Fill>,
    /// Where a stroke or a picture was put over letters.
    pub overlays: Vec<Rect>,
    /// Whether a small picture in the body has printed words.
    pub has_pictured_print: bool,
    /// Where pictures of straight lines are, each with the spaces between its upright ones.
    ruled: Vec<(Rect, Vec<Rect>)>,
    /// Where white letters can be seen.
    grounds: Vec<Rect>,
    /// Each with whether it is that very box.
    clips: Vec<(Rect, bool)>,
    /// For each open transparency group, whether what is behind it shows through.
    groups: Vec<bool>,
    /// For each open span of marked content, its first letter and the text that stands for it.
    spans: Vec<(usize, Option<String>)>,
    covers: usize,
    large_images: usize,
    small_images: usize,
    steps: usize,
}

impl Marks {
    pub fn on(page: Rect) -> Self {
        Self { clips: vec![(page, true)], ..Self::default() }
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
        self.clips.last().map(|(area, _)| *area).unwrap_or_default()
    }

    fn is_clip_a_box(&self) -> bool {
        self.clips.last().is_some_and(|(_, is_box)| *is_box)
    }

    /// Notes a stroke that rings or crosses out letters. A signature only grazes a few.
    fn note_overlay(&mut self, stroke: Rect) {
        if self.covers < MAX_COVERS {
            self.covers += 1;
            let area = stroke.inflate(0.0, 2.0);
            let under = self.letters.iter().filter(|it| area.contains(it.centre()));
            let printed: f64 = under
                .filter(|it| !it.is_invisible && it.size < LARGEST_PRINT)
                .map(|it| it.width * it.size)
                .sum();
            self.overlays.extend((printed > 0.25 * area.area()).then_some(area));
        }
    }

    /// Only the first few are looked at, since one picture can be drawn any number of times.
    fn is_backdrop(&mut self, image: &Image<'_, '_>, area: Rect, to_page: Affine) -> bool {
        self.large_images += 1;
        let Some(cells) = (self.large_images <= 4).then(|| backdrop::cells(image)).flatten() else {
            return false;
        };
        self.ruled
            .push((area, cells.into_iter().map(|it| to_page.transform_rect_bbox(it)).collect()));
        true
    }

    /// Straight lines are a table's or a form's if there is print between them, and else a drawing.
    pub fn keep_line_drawings(&mut self) {
        for (area, cells) in &self.ruled {
            let has_print = |cell: &&Rect| self.letters.iter().any(|it| cell.contains(it.centre()));
            if cells.iter().filter(has_print).count() * 3 < cells.len() {
                self.images.push(*area);
            }
        }
    }

    /// Drops the letters in `area`, and tells whether there were any.
    fn cover(&mut self, area: Rect) -> bool {
        let count = self.letters.len();
        if !self.groups.contains(&true)
            && self.spans.iter().all(|(_, text)| text.is_none())
            && self.covers < MAX_COVERS
        {
            self.covers += 1;
            let area = area.intersect(self.clip());
            self.letters.retain(|letter| letter.is_invisible || !area.contains(letter.centre()));
        }
        self.letters.len() < count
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
        let colour @ [.., alpha] = colour(&props.paint);
        if area.height() <= THICKEST_RULE || area.width() <= THICKEST_RULE {
            let ends = match area.width() > area.height() {
                true => Line::new((area.x0, y), (area.x1, y)),
                false => Line::new((x, area.y0), (x, area.y1)),
            };
            // A table's shading has narrow pieces too.
            let is_shading = is_pale(colour) && area.width().min(area.height()) > 1.1;
            self.lines.extend((!is_shading && !is_white(colour)).then_some(ends));
        } else if alpha == u8::MAX
            && matches!((&props.paint, props.blend_mode), (Paint::Color(_), BlendMode::Normal))
            && props.soft_mask.is_none()
        {
            let has_covered_letters = self.cover(area);
            let is_opaque_box = !self.groups.contains(&true) && self.is_clip_a_box();
            if let Some(fill) = self.fills.last_mut() {
                *fill = Fill { is_opaque_box, has_covered_letters, ..*fill };
            }
        }
    }

    fn push_clip(&mut self, area: Rect, is_box: bool) {
        self.spend(1);
        self.clips.push((area.intersect(self.clip()), is_box && self.is_clip_a_box()));
    }
}

impl<'a> Device<'a> for Marks {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        self.spend(run.glyphs().len());
        let colour = colour(&props.paint);
        let is_invisible = matches!(mode, DrawMode::Invisible) || colour[3] == 0;
        let is_dark = is_black(colour);
        let needs_ground = !is_invisible && is_white(colour);
        let [channels @ .., _] = colour;
        let mark = colour::mark(None, colour::hue_of(channels).filter(|_| !is_invisible));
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
            let letter = Letter {
                is_invisible,
                is_dark,
                mark,
                ..Letter::of(glyph, transform, run.writing_mode())
            };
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
        let (path, colour) = (props.transform * path, colour(&props.paint));
        let is_filled = !matches!(mode, DrawMode::Stroke(_));
        if is_filled && !is_white(colour) {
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
            let curves = segments.iter().filter(|it| !matches!(it, PathSeg::Line(_))).count();
            let sides = straight.iter().filter(|it| it.length() > 0.5).count();
            let is_rounded = (4..=MOST_CURVES_OF_A_FRAME).contains(&curves)
                && curves + straight.len() == segments.len();
            let is_frame = straight.len() >= 3 && segments.len() <= MOST_SEGMENTS_OF_A_FRAME
                || is_rounded && matches!(sides, 2 | 4);
            let is_round = is_rounded && sides == 0 && part.area().abs() > 0.7 * area.area();
            if is_filled && (is_frame || is_box) && !is_rule {
                self.fills.push(Fill {
                    area: area.intersect(self.clip()),
                    colour,
                    is_opaque_box: false,
                    has_covered_letters: false,
                });
            }
            match is_filled {
                // Several boxes in one path may be a frame with a hole.
                true if is_rule || is_box && parts.len() == 1 => self.fill(area, &props),
                // White rules part a table's coloured cells.
                false if is_box && is_white(colour) => {
                    let mut grounds = self.grounds.iter().rev().take(MAX_COVERS);
                    if grounds.any(|ground| ground.inflate(1.0, 1.0).overlaps(area)) {
                        self.lines.extend(straight);
                    }
                }
                // Browsers print a ticked box as a white tick on a coloured square.
                _ if is_white(colour) => {
                    let square = self.fills.last().filter(|it| !it.is_pale()).map(|it| it.area);
                    if let Some(square) =
                        square.filter(|it| is_tick_box(it) && it.contains_rect(area))
                    {
                        self.frames.push(square);
                        self.drawings.push(area);
                    }
                }
                // A wavy line strikes or underlines as a straight one does.
                false
                    if segments.len() > 5
                        && straight.len() < 3
                        && area.height() <= TALLEST_WAVE
                        && area.width() > 4.0 * TALLEST_WAVE =>
                {
                    let y = area.center().y;
                    self.lines.push(Line::new((area.x0, y), (area.x1, y)));
                }
                // A hollow bullet is smaller than a radio button.
                false if is_round && is_tick_box(&area) && area.width() > 7.0 => {
                    self.frames.push(area)
                }
                true if is_box => {}
                false if is_box || is_frame => {
                    self.frames.extend(is_frame.then_some(area));
                    self.lines.extend(straight);
                }
                _ if is_frame && area.width() > 20.0 => {}
                true => self.drawings.push(area.intersect(self.clip())),
                false => {
                    self.drawings.push(area.intersect(self.clip()));
                    self.note_overlay(area);
                }
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.spend(1);
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.transform_rect_bbox(pixels).intersect(self.clip());
        if area.is_zero_area() {
            return;
        }
        self.grounds.push(area);
        // A whole scan may be laid over the text that OCR found on it.
        let is_patch = area.area() < 0.25 * self.clips[0].0.area();
        let is_opaque = matches!(&image, Image::Raster(it)
            if [&b"SMask"[..], b"Mask", b"SMaskInData"].iter().all(|key| !it.stream().dict().contains_key(*key)));
        if is_patch
            && is_opaque
            && props.soft_mask.is_none()
            && props.blend_mode == BlendMode::Normal
            && self.is_clip_a_box()
            && self.cover(area)
        {
            self.overlays.push(area);
        }
        // A few pixels that are stretched make a shade or a rule.
        if image.width().min(image.height()) > 4
            && (is_patch || !self.is_backdrop(&image, area, props.transform))
        {
            self.images.push(area);
            if is_patch && BODY.contains(&(area.center().y / self.clips[0].0.height())) {
                self.small_images += 1;
                self.has_pictured_print = self.has_pictured_print
                    || self.small_images <= 8 && backdrop::has_print(&image);
            }
        }
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.push_clip(clip.path.bounding_box(), clip.path.elements().len() <= 6);
    }

    fn push_clip_rect(&mut self, area: &Rect) {
        self.push_clip(*area, true);
    }

    fn pop_clip(&mut self) {
        self.clips.truncate((self.clips.len() - 1).max(1));
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        mode: BlendMode,
    ) {
        self.groups.push(opacity < 1.0 || mask.is_some() || mode != BlendMode::Normal);
    }

    fn pop_transparency_group(&mut self) {
        self.groups.pop();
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

fn is_black(colour: [u8; 4]) -> bool {
    colour[..3].iter().all(|&channel| channel < 24)
}

fn is_pale(colour: [u8; 4]) -> bool {
    colour[..3].iter().all(|&channel| channel > 190)
}

fn is_white(colour: [u8; 4]) -> bool {
    colour[..3].iter().all(|&channel| channel > 252)
}
