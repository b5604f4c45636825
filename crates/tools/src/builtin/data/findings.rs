//! What is said beside a result: the notes on its tables that concern its query, and what the
//! values show of the texts that it looks for or groups by.

use std::collections::{HashMap, HashSet};

use taskloom_formats::table::{CellRef, Column, Concerns, Kind, Note, Risk, Table};
use taskloom_protocol::{Doubt, DoubtKind, text::excerpt};

use super::{
    dialect::{Sought, Usage, Use},
    functions::folded,
    stored::{quoted, string},
};

const NOTES_A_TABLE: usize = 10;
/// Each costs a scan of its column.
const MOST_SOUGHT: usize = 20;
const MOST_SPELLINGS: usize = 20_000;
/// A name means the same with these as without them.
const TITLES: [&str; 4] = ["the ", "state of ", "commonwealth of ", "province of "];
const LEGAL_FORMS: [&str; 8] =
    [" inc", " llc", " llp", " ltd", " limited", " corp", " plc", " gmbh"];

/// Each note has the risk that it is for this query. The gravest come first.
#[derive(Default)]
pub(super) struct Findings {
    notes: Vec<Note>,
    most_shown: usize,
}

impl Findings {
    /// `first` are notes that hold whatever the query is.
    pub fn new(first: Vec<Note>, tables: &[(&str, &Table)], usage: &Usage) -> Self {
        let mut notes = first;
        for (position, (name, table)) in tables.iter().enumerate() {
            let mut own = Reader { table, position, usage }.notes();
            if tables.len() > 1 {
                own.iter_mut().for_each(|note| note.text = format!("`{name}`: {}", note.text));
            }
            notes.extend(own);
        }
        notes.sort_by_key(|note| match note.risk {
            Risk::Ambiguity => 0,
            Risk::Doubt(_) => 1,
            Risk::None => 2,
        });
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.text.clone()));
        Self { notes, most_shown: NOTES_A_TABLE * tables.len().clamp(1, 3) }
    }

    /// Why there can be no result, if the caller has yet to say how to read a table.
    pub fn ambiguity(&self) -> Option<String> {
        let open = self.notes.iter().filter(|note| note.risk == Risk::Ambiguity);
        open.map(|note| note.text.clone()).reduce(|all, next| format!("{all} {next}"))
    }

    pub fn doubts(&self) -> Vec<Doubt> {
        let doubt = |note: &Note| match note.risk {
            Risk::Doubt(kind) => Some(Doubt::new(kind, &note.text)),
            _ => None,
        };
        self.notes.iter().filter_map(doubt).collect()
    }

    /// The lines that follow the result, each after a line break.
    pub fn text(&self) -> String {
        let mut texts = Vec::from_iter(self.notes.iter().map(|note| note.text.as_str()));
        if texts.len() > self.most_shown {
            texts.truncate(self.most_shown);
            texts.push("There are more notes; use fewer columns to see them.");
        }
        texts.iter().map(|text| format!("\nNote: {text}")).collect()
    }
}

/// One table, as one query reads it.
struct Reader<'a> {
    table: &'a Table,
    position: usize,
    usage: &'a Usage,
}

impl Reader<'_> {
    fn notes(&self) -> Vec<Note> {
        let of_table = self.table.notes.iter().map(|note| self.assessed(note, None));
        let mut notes = by_topic(of_table.collect());
        for (position, column) in self.used_columns() {
            notes.extend(column.notes.iter().map(|note| self.assessed(note, Some(position))));
            if self.count(position, Use::Grouped) > 0 && column.kind == Kind::Text {
                notes.extend(note_on_spellings(column));
            }
        }
        let all = HashSet::from_iter(self.sought().map(|it| it.text.as_str()));
        notes.extend(self.sought().take(MOST_SOUGHT).filter_map(|it| {
            note_on_sought(&self.table.columns[it.column.column], &it.text, &all)
        }));
        notes
    }

    fn count(&self, column: usize, what: Use) -> usize {
        self.usage.count(self.position, column, what)
    }

    fn used_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        let columns = self.table.columns.iter().enumerate();
        columns.filter(|(at, _)| self.count(*at, Use::Named) + self.count(*at, Use::Shown) > 0)
    }

    fn sought(&self) -> impl Iterator<Item = &Sought> {
        self.usage.sought.iter().filter(|it| it.column.table == self.position)
    }

    /// `note` without its risk, unless it concerns the query. It may be on a `column`.
    fn assessed(&self, note: &Note, column: Option<usize>) -> Note {
        let count = |what| column.map_or(0, |column| self.count(column, what));
        let is_among = |names: &[String], column: &Column| {
            names.iter().any(|name| name.to_lowercase() == column.name.to_lowercase())
        };
        let is_concerned = match &note.concerns {
            Concerns::All => true,
            Concerns::UnlessMentioned(label) => !self.usage.texts.iter().any(|text| {
                let (label, text) = (folded(label), folded(text.trim_matches('%')));
                label == text || text.len() > 3 && label.contains(&text)
            }),
            Concerns::Seeking(labels) => self.sought().any(|sought| {
                sought.is_wanted && labels.iter().any(|label| folded(label) == folded(&sought.text))
            }),
            Concerns::FittingAnyOf(tables) => {
                tables.iter().any(|names| self.used_columns().all(|(_, it)| is_among(names, it)))
            }
            Concerns::NamingItWithout(names) => {
                let mut named =
                    self.used_columns().filter(|(at, _)| self.count(*at, Use::Named) > 0);
                count(Use::Named) > 0 && !named.any(|(_, it)| is_among(names, it))
            }
            Concerns::BeyondSums => count(Use::Named) > count(Use::Summed) + count(Use::Selected),
        };
        let risk = if is_concerned { note.risk } else { Risk::None };
        Note { risk, file: note.file.clone(), ..Note::new(note.topic, note.text.clone()) }
    }
}

/// The first note on each topic and of each risk, with the other files that have one like it.
fn by_topic(mut notes: Vec<Note>) -> Vec<Note> {
    const MOST_NAMED: usize = 5;
    let mut firsts = Vec::new();
    while !notes.is_empty() {
        let mut note = notes.remove(0);
        let alike = notes.extract_if(.., |it| it.topic == note.topic && it.risk == note.risk);
        let others = Vec::from_iter(alike.filter_map(|it| it.file));
        let likewise = match others.len() {
            0 => String::new(),
            1..=MOST_NAMED => format!(" Likewise in {}.", others.join(", ")),
            count => format!(" Likewise in {count} more."),
        };
        if let Some(file) = &note.file {
            note.text = format!("In {file}: {}{likewise}", note.text);
        }
        firsts.push(note);
    }
    firsts
}

fn texts(column: &Column) -> impl Iterator<Item = &str> {
    column.values.iter().filter_map(CellRef::text)
}

fn shown(text: &str) -> String {
    string(&excerpt(text, 60))
}

/// A folded name without its titles and its legal form.
fn bare(name: &str) -> &str {
    let name = TITLES.iter().fold(name, |name, title| name.strip_prefix(title).unwrap_or(name));
    let without_form = LEGAL_FORMS.iter().find_map(|form| name.strip_suffix(form));
    without_form.map_or(name, |it| it.trim_end_matches(','))
}

/// `Acme` and `ACME` make two groups, as `Ohio` and `State of Ohio` do.
fn note_on_spellings(column: &Column) -> Option<Note> {
    let mut seen = HashSet::new();
    let mut spellings = HashMap::new();
    let mut distinct =
        texts(column).filter(|text| text.len() <= 100 && seen.insert(*text)).take(MOST_SPELLINGS);
    let same = distinct.find_map(|text| Some((spellings.insert(folded(text), text)?, text)));
    let longer = spellings.iter().filter(|(name, _)| bare(name) != name.as_str());
    let alike =
        || longer.filter_map(|(name, text)| Some((*spellings.get(bare(name))?, *text))).min();
    let (one, other) = same.or_else(alike)?;
    let name = quoted(&column.name);
    let text = format!(
        "{name} has {} and {}, which count as different values. Group by a spelling that they \
         share, as with lower({name}) or CASE, or by {name} COLLATE BINARY if they are different.",
        shown(one),
        shown(other)
    );
    Some(Note::new("spellings", text).doubt(DoubtKind::Ambiguous))
}

/// A count of 0 looks like an answer, though it may only come of `'Paid'` for `'paid'`.
fn note_on_sought(column: &Column, sought: &str, all_sought: &HashSet<&str>) -> Option<Note> {
    if !matches!(column.kind, Kind::Text | Kind::Code | Kind::Any) || sought.is_empty() {
        return None;
    }
    let name = quoted(&column.name);
    let wanted = folded(sought);
    let bare_wanted = bare(&wanted);
    // Folding every value would take longer than the query.
    let may_be_alike = |text: &&str| {
        let starts_as = |other: &str, bytes: usize| {
            text.get(..bytes)
                .zip(other.get(..bytes))
                .is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        *text != sought
            && (!text.is_ascii()
                || starts_as(bare_wanted, 1)
                || TITLES.iter().any(|title| starts_as(title, title.len())))
    };
    let is_alike = |text: &&str| {
        let name = folded(text);
        (name == wanted || name == bare_wanted || bare(&name) == wanted)
            && !all_sought.contains(text)
    };
    if let Some(other) = texts(column).filter(may_be_alike).find(is_alike) {
        let text = format!(
            "{name} has {}, which is not equal to {}. Name both, or compare {name} COLLATE \
             BINARY if they are different.",
            shown(other),
            shown(sought)
        );
        return Some(Note::new("spellings", text).doubt(DoubtKind::Ambiguous));
    }
    if texts(column).any(|text| text == sought) {
        return None;
    }
    if let Some(reason) = &column.ambiguity {
        return Some(Note::new("absent", reason.clone()).with_risk(Risk::Ambiguity, Concerns::All));
    }
    let mut counts = HashMap::<_, usize>::new();
    texts(column).for_each(|text| *counts.entry(text).or_default() += 1);
    let mut nearest = Vec::from_iter(counts);
    nearest.sort_by_cached_key(|(text, count)| {
        (!text.to_lowercase().contains(&wanted), usize::MAX - count, *text)
    });
    let values = Vec::from_iter(nearest.iter().take(6).map(|(text, _)| shown(text))).join(", ");
    let text = format!("No row has {name} = {}. Its values include {values}.", shown(sought));
    (!values.is_empty()).then(|| Note::new("absent", text))
}
