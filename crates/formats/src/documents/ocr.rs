//! The text of scans and photos, by Tesseract if it is installed.

use std::{
    borrow::Cow,
    collections::HashSet,
    env,
    io::{self, Read, Seek, Write},
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use image::{DynamicImage, GrayImage};
use taskloom_protocol::{Digest, keys};

use super::{
    Document, DocumentReader, Flaw, Page, Source,
    layout::{Layout, Rules, Word},
    reader::{READER_VERSION, on_parser_thread},
};
use crate::images::PixelLimit;

const TIME_PER_PAGE: Duration = Duration::from_secs(60);
/// Each language slows it down, so of more than this many only English is used.
const MOST_LANGUAGES: usize = 4;
/// In percent. A line that it is less sure of is a pattern in a photo, or a stain.
const LEAST_CONFIDENCE: f32 = 40.0;
const ADDITION_NOTICE: &str = "[OCR also finds this on the page, and may have mistakes:]\n";

static INSTALLED: LazyLock<Option<Tesseract>> = LazyLock::new(Tesseract::find);

struct Tesseract {
    program: PathBuf,
    /// As its option `-l` takes them.
    languages: String,
}

impl Tesseract {
    /// The one on the path, if there is one that knows a language.
    fn find() -> Option<Self> {
        let name = format!("tesseract{}", env::consts::EXE_SUFFIX);
        let path = env::var_os("PATH")?;
        // A relative entry would run a program from the working folder.
        let mut programs = env::split_paths(&path).map(|folder| folder.join(&name));
        let program = programs.find(|program| program.is_absolute() && program.is_file())?;
        let mut found = Self { program, languages: "eng".into() };
        let list =
            String::from_utf8(found.command().arg("--list-langs").output().ok()?.stdout).ok()?;
        let languages = Vec::from_iter(list.lines().skip(1).filter(|it| *it != "osd"));
        if languages.len() <= MOST_LANGUAGES {
            found.languages = languages.join("+");
        }
        (!languages.is_empty()).then_some(found)
    }

    /// It gets none of our environment's keys. Its own threads cost more than they save.
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        let needed = ["TESSDATA_PREFIX", "SYSTEMROOT"].map(|name| Some((name, env::var_os(name)?)));
        command.env_clear().envs(needed.into_iter().flatten()).env("OMP_THREAD_LIMIT", "1");
        command.stderr(Stdio::null());
        command
    }

    /// A line for each word that it finds, with its box.
    fn word_table(&self, page: &GrayImage) -> io::Result<String> {
        let (mut input, mut output) = (tempfile::tempfile()?, tempfile::tempfile()?);
        write!(input, "P5 {} {} 255 ", page.width(), page.height())?;
        input.write_all(page)?;
        input.rewind()?;
        // As one block, so that a label and its amount stay on one line. Columns are found later.
        let mut child =
            (self.command().args(["stdin", "stdout", "--psm", "6", "-l", &self.languages]))
                .args(["-c", "tessedit_create_tsv=1"])
                .stdin(input)
                .stdout(output.try_clone()?)
                .spawn()?;
        let deadline = Instant::now() + TIME_PER_PAGE;
        while child.try_wait()?.is_none() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
        _ = child.kill();
        if !child.wait()?.success() {
            return Err(io::Error::other("Tesseract failed, or took too long"));
        }
        let mut table = String::new();
        output.rewind()?;
        output.read_to_string(&mut table).map(|_| table)
    }
}

/// The languages that OCR reads, such as `deu+eng`, if Tesseract is installed.
pub fn ocr_languages() -> Option<&'static str> {
    INSTALLED.as_ref().map(|tesseract| tesseract.languages.as_str())
}

impl DocumentReader {
    /// Gives a page that is a picture the text that OCR finds on it. Unless it `may_run`, only what
    /// an earlier call found is used.
    pub(super) fn recognize_page(
        &self,
        source: Source<'_>,
        document: &mut Cow<'_, Document>,
        number: usize,
        may_run: bool,
    ) {
        if !self.uses_ocr
            || !document.needs_drawing(number)
            || document.pages[number - 1].is_recognized
        {
            return;
        }
        let Some(tesseract) = &*INSTALLED else { return };
        let content = Digest::of(source.bytes);
        let key =
            Digest::of(format!("ocr {READER_VERSION} {content} {number} {}", tesseract.languages));
        let look = || {
            let pixels = self.pixels(source, document, number, PixelLimit::FOR_OCR)?;
            let table = tesseract.word_table(&DynamicImage::from(pixels).into_luma8());
            let table = keys::redact(&self.keys, table.map_err(|error| error.to_string())?);
            self.keep(&key, &table, []);
            Ok(table)
        };
        let kept = self.disk.as_ref().and_then(|disk| disk.load(&key)).map(Ok);
        match kept.or_else(|| may_run.then(|| on_parser_thread(look))) {
            Some(Ok(table)) => {
                let text = Layout::default().text(words(&table), Rules::default());
                add(&mut document.to_mut().pages[number - 1], text);
            }
            Some(Err(error)) => tracing::debug!("no OCR of {}: {error}", source.name),
            None => {}
        }
    }
}

/// Tesseract's words, each on its line's baseline, which straightens a page that is askew.
fn words(table: &str) -> Vec<Word> {
    let entries = Vec::from_iter(table.lines().filter_map(|line| {
        let (numbers, text) = line.rsplit_once('\t')?;
        let numbers: Vec<f32> = numbers.split('\t').map_while(|it| it.parse().ok()).collect();
        let [_, _, block, paragraph, line, _, left, top, width, height, confidence] = numbers[..]
        else {
            return None;
        };
        let word = Word {
            text: text.trim().to_owned(),
            left,
            right: left + width,
            baseline: top + height,
            size: height,
            space_after: Some(0.0),
            ..Word::default()
        };
        (!word.text.is_empty()).then_some(([block, paragraph, line], confidence, word))
    }));
    let mut words = Vec::new();
    let mut lowest = f32::NEG_INFINITY;
    for line in entries.chunk_by(|a, b| a.0 == b.0) {
        let median = |of: fn(&([f32; 3], f32, Word)) -> f32| {
            let mut values = Vec::from_iter(line.iter().map(of));
            values.sort_by(f32::total_cmp);
            values[values.len() / 2]
        };
        // A word's box is about as high as a capital.
        let size = median(|it| it.2.size) * 1.35;
        lowest = median(|it| it.2.baseline).max(lowest + size);
        if median(|it| it.1) >= LEAST_CONFIDENCE {
            words.extend(line.iter().map(|(.., word)| Word {
                baseline: lowest,
                size,
                ..word.clone()
            }));
        }
    }
    words
}

/// Gives a page the lines of `found` that its own text lacks.
fn add(page: &mut Page, found: String) {
    if page.flaw == Some(Flaw::Damaged) {
        return;
    }
    page.is_recognized = true;
    if page.text.trim().is_empty() {
        if found.contains(char::is_alphanumeric) {
            (page.text, page.flaw) = (found, Some(Flaw::Recognized));
        }
        return;
    }
    let words_of = |text: &str| {
        let words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        Vec::from_iter(words.map(str::to_lowercase))
    };
    let known: HashSet<_> = words_of(&page.text).into_iter().collect();
    let is_new = |line: &&str| {
        let words = words_of(line);
        words.iter().filter(|word| !known.contains(*word)).count() * 2 > words.len()
    };
    let new = String::from_iter(found.lines().filter(is_new).flat_map(|line| [line, "\n"]));
    if !new.is_empty() {
        page.text.extend([ADDITION_NOTICE, &new]);
    }
}
