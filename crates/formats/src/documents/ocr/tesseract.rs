//! Runs the Tesseract that is on the path.

use std::{
    env,
    io::{self, Read, Seek, Write},
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use image::GrayImage;

const TIME_PER_PAGE: Duration = Duration::from_secs(60);
/// Each language slows it down, so of more than this many only English is used.
const MOST_LANGUAGES: usize = 4;

pub(super) static INSTALLED: LazyLock<Option<Tesseract>> = LazyLock::new(Tesseract::find);

pub(super) struct Tesseract {
    program: PathBuf,
    /// As its option `-l` takes them.
    pub languages: String,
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
    pub fn word_table(&self, page: &GrayImage) -> io::Result<String> {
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
