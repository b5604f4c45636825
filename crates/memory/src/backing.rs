//! Finds what showed a fact, so that it rests on that and not on all that its task happened to read.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Basis, Entry, Origin,
    words::{fold, is_number, terms, tokens},
};

/// A fact with one of these weighs several things, so no one source shows it unless that says so too.
const JUDGING: &str = "all every each only most least more less fewer than worse better total \
                       average must should expects expected pass passes passed fail fails failed";
const NEGATIONS: &str = "not no never without";
/// These say how a project's commands are run.
const BUILD_FILES: &str =
    "makefile gnumakefile justfile package.json pyproject.toml tox.ini cargo.toml";
const LONGEST_QUOTE: usize = 400;

/// Something that a run saw.
#[derive(Clone, Debug)]
pub struct Witness {
    /// What it is.
    pub basis: Basis,
    /// A passage, a command's line, or a query with its result.
    pub text: String,
    /// The files that it came from.
    pub files: Vec<String>,
}

/// The part of what was `read` that `fact` rests on, if a witness shows it. This blocks.
pub(crate) fn backing(fact: &Entry, read: &Origin, witnesses: &[Witness]) -> Option<Origin> {
    let statement = Statement::of(fact);
    let witnesses =
        witnesses.iter().filter(|it| it.files.iter().all(|file| read.files.contains_key(file)));
    let mut shown = BTreeMap::<Basis, BTreeMap<&String, Vec<String>>>::new();
    for Witness { basis, text, files } in witnesses {
        let quotes = match basis {
            Basis::Quote => {
                let lines = text.lines().map(str::trim).filter(|line| line.len() <= LONGEST_QUOTE);
                let name = files.first().map_or("", String::as_str);
                let lines = Vec::from_iter(lines.filter(|line| statement.is_in_line(line, name)));
                (!lines.is_empty()).then_some(lines)
            }
            Basis::Command => statement.is_about_command(text).then(Vec::new),
            Basis::Query => statement.is_in_result(text).then(Vec::new),
        };
        let Some(quotes) = quotes else { continue };
        let of_basis = shown.entry(*basis).or_default();
        for file in files.iter().filter(|file| *basis != Basis::Command || is_build_file(file)) {
            of_basis.entry(file).or_default().extend(quotes.iter().map(|&line| line.to_owned()));
        }
    }
    let (basis, files) = shown.pop_first()?;
    let mut origin = Origin { basis: Some(basis), ..read.clone() };
    origin.files.retain(|file, _| files.contains_key(file));
    let kinds = BTreeSet::from_iter(origin.files.keys().map(|file| crate::kind_of(file)));
    origin.listings.retain(|kind, _| basis == Basis::Query && kinds.contains(kind));
    let quoted = files.into_iter().filter(|(_, lines)| !lines.is_empty());
    origin.quotes = quoted
        .filter_map(|(file, lines)| Some((file.clone(), read.with_rivals(file, &lines)?)))
        .collect();
    // A PDF's lines are not in its bytes, so there the fact rests on the whole file.
    let plain = Vec::from_iter(origin.quotes.keys().filter(|it| origin.has_quotes_in(it)).cloned());
    origin.quotes.retain(|file, _| plain.contains(file));
    Some(origin)
}

fn is_build_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    BUILD_FILES.split(' ').any(|it| it.eq_ignore_ascii_case(name))
}

struct Statement<'a> {
    fact: &'a Entry,
    terms: BTreeSet<String>,
    /// Its figures and the words of its value, which a source must have.
    essentials: BTreeSet<String>,
    judging: BTreeSet<String>,
    is_negated: bool,
}

impl<'a> Statement<'a> {
    fn of(fact: &'a Entry) -> Self {
        let said = terms_of(&fact.text);
        let mut essentials = fact.value.as_deref().map(terms_of).unwrap_or_default();
        essentials.extend(said.iter().filter(|term| is_number(term)).cloned());
        let (judging, is_negated) = (judging_words(&fact.text), is_negated(&fact.text));
        Self { fact, terms: said, essentials, judging, is_negated }
    }

    fn is_in_line(&self, line: &str, file: &str) -> bool {
        let mut found = terms_of(line);
        if self.essentials.is_empty() || !self.essentials.is_subset(&found) {
            return false;
        }
        found.extend(terms(file));
        self.terms.intersection(&found).count() * 3 >= self.terms.len() * 2
            && self.judging.is_subset(&judging_words(line))
            && self.is_negated == is_negated(line)
    }

    /// Whether it says how something is run, and nothing of what came of that.
    fn is_about_command(&self, command: &str) -> bool {
        let named =
            self.fact.text.split('`').nth(1).or(self.fact.value.as_deref()).unwrap_or_default();
        let is_run = |step: &str| step.trim().starts_with(named.trim_matches('`'));
        !named.is_empty()
            && command.split(['&', ';', '|']).any(is_run)
            && self.essentials.is_subset(&terms_of(command))
            && self.judging.is_empty()
            && !self.is_negated
    }

    fn is_in_result(&self, result: &str) -> bool {
        // "2024" may be in any query.
        let is_figure =
            |term: &String| is_number(term) && !(term.len() == 4 && term.starts_with("20"));
        // A result's commas part its values.
        let mut found = &terms(result) | &terms_of(result);
        // SQL gives 9036.8 for what is told as 9036.80.
        let decimals =
            result.split([',', '\n']).filter(|it| it.contains('.') && it.parse::<f64>().is_ok());
        found.extend(decimals.flat_map(|it| terms(&format!("{it}0"))));
        self.essentials.iter().any(is_figure)
            && self.judging.iter().all(|word| ["total", "average"].contains(&&**word))
            && self.essentials.is_subset(&found)
    }
}

/// The terms of `text`, with `9,504` as one.
fn terms_of(text: &str) -> BTreeSet<String> {
    let is_in_number = |at: usize| {
        let digits = text[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
        digits == 3 && text[..at].ends_with(|c: char| c.is_ascii_digit())
    };
    let kept = text.char_indices().filter(|&(at, c)| c != ',' || !is_in_number(at));
    terms(&String::from_iter(kept.map(|(_, c)| c)))
}

fn judging_words(text: &str) -> BTreeSet<String> {
    let is_judging = |word: &&str| {
        JUDGING.split_whitespace().any(|it| it == *word)
            || word.ends_with("est") && !word.ends_with("test")
            || ["latest", "fastest", "greatest", "shortest"].contains(word)
    };
    tokens(&fold(text)).filter(is_judging).map(str::to_owned).collect()
}

fn is_negated(text: &str) -> bool {
    tokens(&fold(text))
        .any(|word| word.ends_with("n't") || NEGATIONS.split(' ').any(|it| it == word))
}
