//! Where on a PDF's page each of its letters stands.

use hayro::hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, TransformExt, hayro_cmap::BfString,
    interpret_page, kurbo::Rect,
};

use super::{letter::Letter, marks::Marks, open};
use crate::documents::{drawing::Region, marked_page::BoxedText, reader::pdf_start};

// As shares of the font's size.
const ASCENT: f64 = 0.85;
const DESCENT: f64 = 0.25;
const WORD_GAP: f64 = 0.13;

/// The file must have been read before, which checks its size.
pub(in crate::documents) fn letters_on_page(
    bytes: &[u8],
    number: usize,
) -> Result<BoxedText, String> {
    let pdf = open(&bytes[pdf_start(bytes).unwrap_or(0)..])?;
    let page = pdf.pages().get(number - 1).ok_or("the page is missing from the file")?;
    let (width, height) = page.render_dimensions();
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    let (to_shown, fonts) = (page.initial_transform(true).to_kurbo(), InterpreterCache::new());
    let mut context =
        Context::new(to_shown, area, &fonts, page.xref(), InterpreterSettings::default());
    let mut marks = Marks::on(area);
    interpret_page(page, &mut context, &mut marks);
    marks.drop_hidden_letters();

    let mut text = BoxedText::default();
    let mut last: Option<&Letter> = None;
    for letter in marks.letters.iter().filter(|letter| !letter.is_space()) {
        let is_near = |point| letter.origin.distance(point) < WORD_GAP * letter.size;
        // Bold type is sometimes made by printing each letter twice.
        if last.is_some_and(|last| last.text == letter.text && is_near(last.origin)) {
            continue;
        }
        let goes_on = last.is_some_and(|last| is_near(last.origin + last.direction * last.width));
        let glyph = match &letter.text {
            BfString::Char(character) => character.to_string(),
            BfString::String(cluster) => cluster.clone(),
        };
        text.push(&glyph, region_of(letter, area), !goes_on);
        last = Some(letter);
    }
    Ok(text)
}

fn region_of(letter: &Letter, page: Rect) -> Region {
    let up =
        letter.direction.turn_90() * if letter.is_mirrored { letter.size } else { -letter.size };
    let end = letter.origin + letter.direction * letter.width;
    let Rect { x0, y0, x1, y1 } =
        Rect::from_points(letter.origin - up * DESCENT, end + up * ASCENT);
    let (width, height) = (page.width(), page.height());
    Region { left: x0 / width, top: y0 / height, right: x1 / width, bottom: y1 / height }
}
