//! Picks the wanted tables among those of a file, and says which others there are.

use taskloom_protocol::text::excerpt;

use super::{Format, Note, Row, layout, sections};

/// Which of a file's tables to read.
#[derive(Clone, PartialEq)]
pub enum Choice {
    /// The one that the file is mainly about.
    Main,
    /// Every one.
    All,
    /// By its name or its title.
    Named(String),
    /// Like `Named`, but a text file may lack it, since models give a `sheet` for any file.
    Sheet(String),
}

/// One table of a file, as it stands there.
pub(super) struct Candidate {
    /// Its number, its sheet's name, or both, as in `Sales#2`.
    pub name: String,
    pub sheet: Option<String>,
    pub caption: Option<String>,
    pub format: Format,
    pub rows: Vec<Row>,
}

impl Candidate {
    /// The tables of a sheet, or of a text file.
    pub fn all_in(sheet: Option<&str>, rows: Vec<Row>, format: Format) -> Vec<Self> {
        let sections = sections::split(rows);
        let is_alone = sections.len() == 1;
        let candidate = |(rows, number): (Vec<Row>, usize)| {
            let name = match sheet {
                Some(sheet) if is_alone => sheet.to_owned(),
                Some(sheet) => format!("{sheet}#{number}"),
                None => number.to_string(),
            };
            let titles = rows.iter().take(10).take_while(|row| row.is_lone_text());
            let caption = titles.last().filter(|_| !is_alone).map(Row::summary);
            Self { name, sheet: sheet.map(str::to_owned), caption, format, rows }
        };
        sections.into_iter().zip(1..).map(candidate).collect()
    }

    /// Whether it is more than a page of text.
    fn is_table(&self) -> bool {
        self.rows.iter().filter(|row| row.filled() > 1).nth(1).is_some()
    }

    fn is_called(&self, wanted: &str) -> bool {
        let names = [Some(&self.name), self.sheet.as_ref(), self.caption.as_ref()];
        let wanted = wanted.trim().to_lowercase();
        names.into_iter().flatten().any(|name| name.trim().to_lowercase() == wanted)
    }

    fn describe(&self) -> String {
        let caption = self.caption.as_ref().map(|it| format!(" \"{}\"", excerpt(it, 70)));
        let header = layout::header_position(&self.rows).map(|it| self.rows[it].summary());
        let header = header.map_or("empty".into(), |it| excerpt(&it, 80).replace('\n', " "));
        format!("#{}{} ({header})", self.name, caption.unwrap_or_default())
    }
}

/// The tables of `file` that `choice` means, and a note on those that it leaves out.
pub(super) fn choose(
    file: &str,
    mut candidates: Vec<Candidate>,
    choice: &Choice,
) -> Result<(Vec<Candidate>, Option<Note>), String> {
    let first = candidates.first().ok_or("it holds no table")?;
    let is_text = matches!(first.format, Format::Delimited(_));
    match choice {
        Choice::Main => {}
        Choice::All => return Ok(every_table(candidates)),
        Choice::Named(name) | Choice::Sheet(name) => {
            // A title may be any text, so a name goes before it.
            if candidates.iter().any(|it| it.name == *name) {
                candidates.retain(|it| it.name == *name);
            } else if candidates.iter().any(|it| it.is_called(name)) {
                candidates.retain(|it| it.is_called(name));
            } else if !(is_text && matches!(choice, Choice::Sheet(_))) {
                let listed = list(&candidates);
                return Err(format!("it has no table `{name}`; its tables are {listed}"));
            }
        }
    }
    // A cover sheet, or a page's frame, is not worth a note.
    if !is_text && candidates.iter().any(Candidate::is_table) {
        candidates.retain(Candidate::is_table);
    } else if candidates.iter().any(|it| !it.rows.is_empty()) {
        candidates.retain(|it| !it.rows.is_empty());
    }
    let main = candidates.remove(main_position(&candidates));
    let note = candidates.first().map(|other| {
        let text = format!(
            "Only the table {} was read. The others are {}. In SQL, '{file}#{}' names one, and \
             '{file}#*' all.",
            main.describe(),
            list(&candidates),
            other.name
        );
        Note { topic: "other tables", text }
    });
    Ok((vec![main], note))
}

/// The first table. On a web page it is the largest, since menus are tables too.
fn main_position(candidates: &[Candidate]) -> usize {
    if matches!(candidates[0].format, Format::Html | Format::HtmlWithHeader) {
        let size = |it: &Candidate| it.rows.iter().map(Row::filled).sum::<usize>();
        let last_to_first = candidates.iter().enumerate().rev();
        return last_to_first.max_by_key(|(_, it)| size(it)).map_or(0, |(position, _)| position);
    }
    let is_preamble = |pair: &&[Candidate]| {
        pair[0].sheet == pair[1].sheet && sections::is_preamble(&pair[0].rows, &pair[1].rows)
    };
    candidates.windows(2).take_while(is_preamble).count()
}

fn every_table(mut candidates: Vec<Candidate>) -> (Vec<Candidate>, Option<Note>) {
    candidates.retain(|it| !it.rows.is_empty());
    let (tables, others): (Vec<_>, Vec<_>) = candidates.into_iter().partition(Candidate::is_table);
    if tables.is_empty() {
        return (others, None);
    }
    let note = (!others.is_empty()).then(|| Note {
        topic: "not tables",
        text: format!("Left out as having one row or one column: {}.", list(&others)),
    });
    (tables, note)
}

fn list(candidates: &[Candidate]) -> String {
    const MOST_DESCRIBED: usize = 12;
    const MOST_LISTED: usize = 100;
    let entry = |(position, it): (usize, &Candidate)| match position < MOST_DESCRIBED {
        true => it.describe(),
        false => format!("#{}", it.name),
    };
    let mut entries: Vec<_> = candidates.iter().take(MOST_LISTED).enumerate().map(entry).collect();
    if candidates.len() > MOST_LISTED {
        entries.push(format!("and {} more", candidates.len() - MOST_LISTED));
    }
    entries.join("; ")
}
