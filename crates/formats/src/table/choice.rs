//! Picks the wanted tables among those of a file, and says which others there are.

use taskloom_protocol::{DoubtKind, text::excerpt};

use super::{Concerns, Format, Note, Risk, Row, header, sections, totals::is_total_label};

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

    /// The names in its header, as a query would write them.
    fn names(&self) -> Vec<String> {
        let Some(position) = header::position(&self.rows) else { return Vec::new() };
        let levels = &self.rows[header::levels(&self.rows, position)];
        let width = levels.iter().map(Row::width).max().unwrap_or(0);
        let names = header::names(levels, width).into_iter().filter(|name| !name.is_empty());
        names.map(|name| Vec::from_iter(name.split_whitespace()).join(" ")).collect()
    }

    fn describe(&self) -> String {
        let caption = self.caption.as_ref().map(|it| format!(" \"{}\"", excerpt(it, 70)));
        let header = header::position(&self.rows).map(|it| self.rows[it].summary());
        let header = header.map_or("empty".into(), |it| excerpt(&it, 80).replace('\n', " "));
        format!("#{}{} ({header})", self.name, caption.unwrap_or_default())
    }
}

/// The tables of `file` that `choice` means, and notes on those that it leaves out.
pub(super) fn choose(
    file: &str,
    mut candidates: Vec<Candidate>,
    choice: &Choice,
) -> Result<(Vec<Candidate>, Vec<Note>), String> {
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
    let first_table = candidates.iter().find(|it| it.is_table()).map(Candidate::names);
    if let Some(names) = first_table.filter(|_| !is_text) {
        candidates.retain(|it| it.is_table() || it.names() == names && it.rows.len() > 1);
    } else if candidates.iter().any(|it| !it.rows.is_empty()) {
        candidates.retain(|it| !it.rows.is_empty());
    }
    let main = candidates.remove(main_position(&candidates));
    let note = note_on_others(file, &main, &candidates);
    Ok((vec![main], Vec::from_iter(note)))
}

/// A query that would run on one of the `others` as well may mean that one, or all of them.
fn note_on_others(file: &str, main: &Candidate, others: &[Candidate]) -> Option<Note> {
    let text = format!(
        "Only the table {} was read. The others are {}. In SQL, '{file}#{}' names that one, and \
         '{file}#*' stacks all.",
        main.describe(),
        list(Some(others).filter(|it| !it.is_empty())?),
        main.name
    );
    let names = main.names();
    let is_sibling = |other: &Candidate| other.sheet != main.sheet && other.names() == names;
    let risk = match others.iter().any(is_sibling) {
        true => Risk::Ambiguity,
        false => Risk::Doubt(DoubtKind::Ambiguous),
    };
    // Two tables that share a key, or one measure, are still about different things.
    let is_alike = |other: &Vec<String>| {
        let shared =
            other.iter().filter(|it| names.iter().any(|name| name.eq_ignore_ascii_case(it)));
        shared.count() * 2 > names.len().max(other.len())
    };
    let alike = others.iter().map(Candidate::names).filter(is_alike).collect();
    Some(Note::new("other tables", text).with_risk(risk, Concerns::FittingAnyOf(alike)))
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

fn every_table(mut candidates: Vec<Candidate>) -> (Vec<Candidate>, Vec<Note>) {
    candidates.retain(|it| !it.rows.is_empty());
    let (tables, others): (Vec<_>, Vec<_>) = candidates.into_iter().partition(Candidate::is_table);
    if tables.is_empty() {
        return (others, Vec::new());
    }
    let mut notes = Vec::new();
    if !others.is_empty() {
        let text = format!("Left out as having one row or one column: {}.", list(&others));
        notes.push(Note::new("not tables", text));
    }
    let is_summary = |it: &&Candidate| is_total_label(&it.name) || it.is_called("summary");
    if let Some(Candidate { name, .. }) =
        tables.iter().find(is_summary).filter(|_| tables.len() > 1)
    {
        let text = format!("The table #{name} may sum up the others. Choose the rows by `_table`.");
        let concerns = Concerns::UnlessMentioned(name.clone());
        notes.push(
            Note::new("summary", text).with_risk(Risk::Doubt(DoubtKind::Ambiguous), concerns),
        );
    }
    (tables, notes)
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
