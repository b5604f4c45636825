//! `search_files`. Files are searched side by side and reported in order, and each document or
//! page that could not be searched is named.

use std::{
    collections::HashSet,
    num::NonZero,
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use taskloom_folder::{Matches, Workspace};
use taskloom_formats::documents::{
    Document, DocumentReader, Format, LONGEST_LINE, Source, page_list, pieces,
};
use taskloom_protocol::{Doubt, DoubtKind, Passage, text::excerpt};
use taskloom_tool::{Output, ToolError};

use super::reader::{Reading, remark, time_for_ocr};
use crate::members::{self, BulkReader};

/// How many files' hits are held at once.
const BATCH_FILES: usize = 128;
/// More than any result has room for.
const MAX_HITS_SHOWN: usize = 4_000;
const MAX_CONTEXT: usize = 10;
/// A model that is left to count more hits than this miscounts.
const MOST_HITS_UNCOUNTED: usize = 5;
/// How much of one note is names.
const NOTE_BYTES: usize = 400;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchFiles {
    pattern: String,
    path: Option<String>,
    offset: Option<usize>,
    context: Option<usize>,
    markup: Option<bool>,
}

pub(super) fn search_files(
    workspace: &mut Workspace,
    reading: &Reading,
    arguments: SearchFiles,
) -> Result<Output, ToolError> {
    let Matches { root, mut files, .. } =
        workspace.files_matching(arguments.path.as_deref(), "*", members::names_in)?;
    let left_out = HashSet::<_>::from_iter(workspace.trace.doubts.iter().flat_map(|it| &it.files));
    files.retain(|file| !left_out.contains(file));
    let pattern = RegexBuilder::new(&arguments.pattern).case_insensitive(true).build();
    let search = Search {
        workspace,
        files: BulkReader::default(),
        reader: &reading.documents,
        has_time_for_ocr: &time_for_ocr(workspace),
        pattern: pattern.map_err(|error| format!("{error}\nPut \\ before literal punctuation."))?,
        context: arguments.context.unwrap_or(0).min(MAX_CONTEXT),
        in_markup: arguments.markup == Some(true),
        hits_kept: arguments.offset.unwrap_or(1).saturating_add(MAX_HITS_SHOWN),
    };
    let mut page = reading.page(arguments.offset, Some(MAX_HITS_SHOWN));
    let mut gaps = Vec::new();
    let mut passages = Vec::new();
    for batch in files.chunks(BATCH_FILES) {
        let findings = map_in_parallel(batch, |name| search.file(name));
        workspace.go_on()?;
        for (Findings { hits, count, gap }, file) in findings.into_iter().zip(batch) {
            for hit in (0..count).map(|index| hits.get(index)) {
                let start = page.push(|| hit.map_or("", |hit| &hit.text));
                if let Some((hit, start)) = hit.zip(start) {
                    passages.extend(hit.passages.iter().map(|it| it.clone().shifted(start)));
                }
            }
            gaps.extend(gap.map(|(gap, words)| (gap, words, file.clone())));
        }
    }
    // Naming these would have a rerun redo the task whenever an unrelated image is added.
    if gaps.iter().filter(|(gap, ..)| *gap == Gap::NotText).count() < files.len() {
        gaps.retain(|(gap, ..)| *gap != Gap::NotText);
    }
    let (notes, mut doubts) = report(gaps);
    doubts.extend(page.doubt("matches"));
    let hits = match page.total() {
        0 => "No matches.".into(),
        total if total > MOST_HITS_UNCOUNTED && page.is_whole() => {
            format!("{}\n[{total} matches.]", page.finish("Matches"))
        }
        _ => page.finish("Matches"),
    };
    let output = match passages.is_empty() {
        true => remark(&root, hits + &notes),
        false => Output { passages, ..(hits + &notes).into() },
    };
    Ok(Output { doubts, ..output })
}

struct Search<'a> {
    workspace: &'a Workspace,
    files: BulkReader,
    reader: &'a DocumentReader,
    has_time_for_ocr: &'a (dyn Fn() -> bool + Sync),
    pattern: Regex,
    /// How many lines are shown on each side of a hit.
    context: usize,
    in_markup: bool,
    /// Hits past this many in one file cannot be shown, so they are only counted.
    hits_kept: usize,
}

/// What one file gave.
#[derive(Default)]
struct Findings {
    hits: Vec<Hit>,
    count: usize,
    /// What the search could not cover, and the words that name it.
    gap: Option<(Gap, String)>,
}

/// A line that matches, with those around it, as it is shown.
#[derive(Default)]
struct Hit {
    text: String,
    passages: Vec<Passage>,
}

/// Writes the hits of one page.
struct HitWriter<'a> {
    file: &'a str,
    page: Option<usize>,
    /// The line after the last that was shown.
    next_line: Option<usize>,
}

impl HitWriter<'_> {
    /// Adds `words`, which are from these `lines` of the page, as a line that starts with `label`.
    fn write(&mut self, hit: &mut Hit, label: &str, words: &str, lines: Range<usize>) {
        if !hit.text.is_empty() {
            hit.text.push('\n');
        }
        hit.text += label;
        let mut passage =
            Passage::new(self.file, self.page, 0..words.len()).shifted(hit.text.len());
        passage.continues = self.next_line.replace(lines.end) == Some(lines.start);
        hit.text += words;
        hit.passages.push(passage);
    }

    fn write_context(&mut self, hit: &mut Hit, lines: &[&str], wanted: Range<usize>) {
        for (index, line) in wanted.clone().zip(lines.get(wanted.start..).unwrap_or_default()) {
            self.write(hit, "    ", &around(line, 0), index..index + 1);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    NoText,
    /// An image where there is no OCR, or a binary file that is no document.
    NotText,
    Unreadable,
    Undecoded,
    Markup,
}

impl Search<'_> {
    fn file(&self, name: &str) -> Findings {
        self.try_file(name).unwrap_or_else(|reason| Findings {
            gap: Some((Gap::Unreadable, format!("{name} ({})", excerpt(&reason, 60)))),
            ..Findings::default()
        })
    }

    fn try_file(&self, name: &str) -> Result<Findings, String> {
        self.workspace.go_on().map_err(|error| error.to_string())?;
        let bytes = self.files.read(self.workspace, name)?;
        let source = Source::of_file(name, &bytes);
        let reader = self.reader;
        let document = match reader.read(if self.in_markup { source.as_markup() } else { source }) {
            // Its members are searched, and their names are not its words.
            Ok(document) if document.format == Format::Archive => return Ok(Findings::default()),
            Ok(document) if document.format != Format::Image || reader.has_ocr() => document,
            Err(reason) if source.is_packed() || source.is_html => return Err(reason),
            _ => {
                let gap = Some((Gap::NotText, name.to_owned()));
                return Ok(Findings { gap, ..Findings::default() });
            }
        };
        let document = reader.recognize(source, &document, self.has_time_for_ocr);

        let mut findings = self.document(name, &document);
        let pages = (1..).zip(&document.pages);
        let flawed = pages.filter(|(_, page)| page.may_have_unread_words());
        let flawed: Vec<_> = flawed.map(|(number, _)| number).collect();
        findings.gap = if flawed.len() == document.pages.len() {
            Some((Gap::NoText, name.to_owned()))
        } else if flawed.first().is_some_and(|&it| document.picture_number(it).is_some()) {
            Some((Gap::NoText, format!("{name} (its pictures)")))
        } else if !flawed.is_empty() {
            let noun = if flawed.len() == 1 { "page" } else { "pages" };
            Some((Gap::NoText, format!("{name} ({noun} {})", page_list(&flawed))))
        } else if document.malformed && self.may_want_more_than_ascii() {
            Some((Gap::Undecoded, name.to_owned()))
        } else if document.format == Format::Html && findings.count == 0 {
            let markup = reader.read(source.as_markup())?;
            (self.document(name, &markup).count > 0).then(|| (Gap::Markup, name.to_owned()))
        } else {
            None
        };
        Ok(findings)
    }

    /// ASCII survives decoding in the wrong encoding, so a search for it misses nothing there.
    fn may_want_more_than_ascii(&self) -> bool {
        !self.pattern.as_str().is_ascii()
    }

    /// Line numbers are those that `read_file` takes as `offset`.
    fn document(&self, name: &str, document: &Document) -> Findings {
        let mut findings = Findings::default();
        let mut line_number = 1;
        for (page_number, page) in (1..).zip(&document.pages) {
            line_number += document.preamble(page_number).len();
            let cited = document.cited_page(page_number);
            let place = cited.map(|page| format!("page {page}: ")).unwrap_or_default();
            let lines = Vec::from_iter(page.text.lines());
            let mut writer = HitWriter { file: name, page: cited, next_line: None };
            for (index, &line) in lines.iter().enumerate() {
                let mut add = |line_number: usize, line: &str, position: usize, span: usize| {
                    findings.count += 1;
                    if findings.count <= self.hits_kept {
                        let mut hit = Hit::default();
                        let before = index.saturating_sub(self.context)..index;
                        writer.write_context(&mut hit, &lines, before);
                        let label = format!("{name}:{line_number}: {place}");
                        writer.write(
                            &mut hit,
                            &label,
                            &around(line, position),
                            index..index + span,
                        );
                        writer.write_context(&mut hit, &lines, index + 1..index + 1 + self.context);
                        findings.hits.push(hit);
                    }
                };
                if let Some(found) = self.pattern.find(line) {
                    add(line_number + found.start() / LONGEST_LINE, line, found.start(), 1);
                } else if matches!(document.format, Format::Pdf | Format::Image | Format::Mail)
                    && let Some(next) = lines.get(index + 1)
                    && let Some((joined, position)) = self.across_line_end(line, next)
                {
                    add(line_number, &joined, position, 2);
                }
                line_number += pieces(line).count();
            }
        }
        findings
    }

    /// Two lines as one, and where in them a match starts that needs both. A PDF's lines end where
    /// the paper does, so a phrase or a name is often broken.
    fn across_line_end(&self, line: &str, next: &str) -> Option<(String, usize)> {
        let mut starts = vec![format!("{line} ")];
        // A hyphen there has broken a word, or belongs to it.
        if let Some(stem) = line.strip_suffix(['-', '‐']) {
            starts.extend([stem.to_owned(), line.to_owned()]);
        }
        starts.into_iter().find_map(|start| {
            let joined = format!("{start}{next}");
            let position = self.pattern.find(&joined)?.start();
            (position < start.len() && !self.pattern.is_match(next)).then_some((joined, position))
        })
    }
}

fn around(line: &str, position: usize) -> String {
    let start = line.floor_char_boundary(position.saturating_sub(120));
    format!("{}{}", if start > 0 { "…" } else { "" }, excerpt(line[start..].trim(), 300))
}

/// For each kind of gap, a line for the model, and a doubt if the files' words may be missed.
fn report(mut gaps: Vec<(Gap, String, String)>) -> (String, Vec<Doubt>) {
    gaps.sort_by_key(|(gap, ..)| *gap);
    let (mut notes, mut doubts) = (String::new(), Vec::new());
    for alike in gaps.chunk_by(|one, next| one.0 == next.0) {
        let (reason, advice) = match alike[0].0 {
            Gap::NoText => ("Not searched, having no text to rely on", " read_file shows them."),
            Gap::NotText => ("Not searched, not being text", " read_file shows images."),
            Gap::Unreadable => ("Not searched, being unreadable", ""),
            Gap::Undecoded => {
                ("Not searched in full, not being UTF-8", " read_file takes an `encoding`.")
            }
            Gap::Markup => ("Not searched in their HTML, which has matches", " Use markup=true."),
        };
        let mut names = String::new();
        for (index, (_, name, _)) in alike.iter().enumerate() {
            if names.len() > NOTE_BYTES {
                names += &format!(" and {} more", alike.len() - index);
                break;
            }
            names.extend([if index > 0 { ", " } else { "" }, &excerpt(name, NOTE_BYTES)]);
        }
        notes += &format!("\n[{reason}: {names}.{advice}]");
        if alike[0].0 != Gap::Markup {
            let files = alike.iter().map(|(.., file)| file.clone()).collect();
            doubts.push(Doubt::new(DoubtKind::Unread, format!("{reason}: {names}.")).about(files));
        }
    }
    (notes, doubts)
}

/// `work` on each item, with a thread for each core. The results are in the items' order.
fn map_in_parallel<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let worker = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return };
            results[index].get_or_init(|| work(item));
        }
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(worker);
        }
        worker();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
