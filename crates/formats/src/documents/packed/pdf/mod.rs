//! PDF files. lopdf checks a file's structure and size. hayro interprets its pages, both to draw
//! them and to tell which letters and lines they paint, and `layout` makes text of those.

mod annotations;
mod backdrop;
mod boxes;
mod charts;
mod draw;
mod flaws;
mod highlights;
mod letter;
mod letter_boxes;
mod marks;
mod structure;
mod words;

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use hayro::hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, InterpreterWarning, RenderContent,
    TransformExt,
    hayro_syntax::{self, DecryptionError, LoadPdfError, Pdf},
    interpret_page,
    kurbo::Rect,
};

use regex::{Captures, Regex};

pub(super) use self::draw::draw_page;
pub(in crate::documents) use self::letter_boxes::letters_on_page;
use self::{flaws::Judge, marks::Marks, structure::Survey};
use super::{Budget, Reading, contained, damaged};
use crate::documents::{Document, Flaw, Format, Page, Source, layout::Layout};

pub(super) fn read(bytes: &[u8], budget: Budget) -> Result<Reading, String> {
    let Survey { intact, is_only_a_cover, attachments } = structure::survey(bytes, budget)?;
    let pdf = open(bytes)?;
    let count = structure::within_page_limit(intact.len().max(pdf.pages().len()))?;
    let fonts = InterpreterCache::new();
    let mut layout = Layout::default();
    let mut judge = Judge::default();
    let mut pages = Vec::new();
    for index in 0..count {
        let read = |page| contained(|| Ok(read_page(page, &fonts, &mut layout, &mut judge))).ok();
        pages.push(match pdf.pages().get(index).and_then(read) {
            Some(page) if intact.get(index) != Some(&false) => page,
            page => Page::flawed(page.map(|page| page.text).unwrap_or_default(), Flaw::Damaged),
        });
        layout.turn_page();
    }
    if pages.iter().all(|page| page.flaw == Some(Flaw::Damaged) && page.text.is_empty()) {
        return Err(damaged("no page of the PDF can be read"));
    }
    if let Some(last) = pages.last_mut() {
        add_attachments(last, &attachments, budget);
    }
    if is_only_a_cover {
        pages[0].flaw = Some(Flaw::Lacking);
    }
    Ok(Reading { document: Document::paged(Format::Pdf, pages), tables: layout.into_tables() })
}

/// Their text follows the last page's. One that its text does not tell whole is a doubt.
fn add_attachments(page: &mut Page, files: &[(String, Vec<u8>)], budget: Budget) {
    // Sharing half the budget bounds how deeply files can hold each other.
    let share = budget.at_most(budget.left() / 2 / files.len().max(1) as u64);
    for (name, bytes) in files {
        let source = Source::of_file(name, bytes);
        let text = match source.is_packed() {
            _ if bytes.len() as u64 > share.left() => None,
            true => super::read(source, share.file_limit())
                .ok()
                .filter(|it| {
                    it.format != Format::Archive
                        && it
                            .pages
                            .iter()
                            .all(|it| it.is_told_by_text() && it.flaw != Some(Flaw::Looks))
                })
                .map(|it| it.pages.into_iter().map(|page| page.text).collect()),
            false => super::imported_text(name, bytes, share).ok(),
        };
        let name = name.replace(char::is_control, " ");
        page.text += &match &text {
            Some(text) => {
                format!("[The attached file {name}:]\n{}\n[Its end.]\n", str::trim_end(text))
            }
            None => format!("[The attached file {name} cannot be read.]\n"),
        };
        page.flaw = text.map_or(Some(Flaw::Lacking), |_| page.flaw);
    }
}

fn open(bytes: &[u8]) -> Result<Pdf, String> {
    Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => {
            "it is a PDF that needs a password".into()
        }
        error => damaged(format!("{error:?}")),
    })
}

fn read_page<'a>(
    page: &hayro_syntax::page::Page<'a>,
    fonts: &InterpreterCache<'a>,
    layout: &mut Layout,
    judge: &mut Judge,
) -> Page {
    let (width, height) = page.render_dimensions();
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    let to_shown = page.initial_transform(true).to_kurbo();
    let mut marks = Marks::on(area);
    let lacks_a_font = Arc::new(AtomicBool::new(false));
    let mut paint = |render_content| {
        let lacks_a_font = Arc::clone(&lacks_a_font);
        let warning_sink = Arc::new(move |warning| {
            lacks_a_font.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Relaxed);
        });
        let settings =
            InterpreterSettings { render_content, warning_sink, ..InterpreterSettings::default() };
        let mut context = Context::new(to_shown, area, fonts, page.xref(), settings);
        interpret_page(page, &mut context, &mut marks);
        (marks.letters.len(), marks.fills.len())
    };
    let (printed, printed_fills) = paint(RenderContent::PAGE);
    paint(RenderContent::ANNOTATIONS);
    let patches = highlights::patches(&marks.fills[..printed_fills.min(marks.fills.len())]);
    let remarks = annotations::add(page, to_shown, &mut marks, printed);
    boxes::add_ticks(&mut marks);
    boxes::add_redactions(&mut marks);
    marks.drop_hidden_letters();
    marks.keep_line_drawings();

    let flows = words::flows(&marks.letters, &marks.lines).into_iter();
    let text = with_note_marks(flows.map(|(words, rules)| layout.text(words, rules)).collect());
    let mut page = match lacks_a_font.load(Relaxed) {
        true => Page::flawed(text, Flaw::Damaged),
        false if remarks.has_undrawn_ink => Page::flawed(text, Flaw::Lacking),
        false => judge.page(&marks, area, text),
    };
    page.text += &highlights::lines(&patches, &marks.letters);
    page.text += &remarks.lines(&marks.letters);
    page
}

/// A raised number is a note's mark if a line at the foot of the page starts with it.
fn with_note_marks(text: String) -> String {
    const MOST_LINES_OF_NOTES: usize = 12;
    static RAISED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(\b(?:10|[a-z]|[ck]m|ft|in))?\^(\d{1,3})\b")
            .expect("the pattern is valid")
    });
    if !text.contains('^') {
        return text;
    }
    let foot = text.lines().rev().take(MOST_LINES_OF_NOTES);
    let notes = Vec::from_iter(
        foot.filter_map(|line| Some(line.trim_start_matches('^').split_once(' ')?.0)),
    );
    // After ten, a unit or a variable it is a power.
    let marked = |found: &Captures<'_>| match found.get(1).is_none() && notes.contains(&&found[2]) {
        true => format!("[^{}]", &found[2]),
        false => found[0].to_owned(),
    };
    RAISED.replace_all(&text, marked).into_owned()
}
