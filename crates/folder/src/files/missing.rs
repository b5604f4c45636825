//! The error for a path that does not exist. It says what does, since a small model that is told
//! only "no" gives up.

use std::collections::BTreeSet;

use taskloom_protocol::text::excerpt;
use unicode_normalization::UnicodeNormalization;

use super::Workspace;

const MAX_FILES_COMPARED: usize = 20_000;
const MAX_SUGGESTIONS: usize = 3;
const MAX_ENTRIES_SHOWN: usize = 12;
/// From 0 for nothing in common to 1 for the same name.
const MIN_LIKENESS: f64 = 0.7;
/// Comparing two names takes the product of their lengths.
const MAX_PATH_BYTES: usize = 300;

impl Workspace {
    /// Says that `path` does not exist, with the nearest names that do, or else with what the
    /// nearest folder holds.
    pub fn missing(&self, path: &str) -> String {
        let files: Vec<_> = self.walk("", None).take(MAX_FILES_COMPARED).collect();
        let folders =
            files.iter().flat_map(|file| file.match_indices('/').map(|it| &file[..=it.0]));
        let entries: BTreeSet<_> = files.iter().map(String::as_str).chain(folders).collect();
        let name = self.folder.locate(path).unwrap_or_else(|| path.to_owned());
        let similar = nearest(&excerpt(&name, MAX_PATH_BYTES), &entries);
        let advice = match similar.as_slice() {
            [] => contents_near(&name, &entries),
            names => format!("The nearest names are: {}.", quoted(names)),
        };
        format!(
            "`{}` does not exist. {advice} Paths are relative to the working folder, whose top is `.`.",
            excerpt(path, MAX_PATH_BYTES)
        )
    }
}

fn nearest<'a>(wanted: &str, entries: &BTreeSet<&'a str>) -> Vec<&'a str> {
    let wanted = comparable(wanted);
    let scored = entries.iter().map(|entry| (likeness(&wanted, &comparable(entry)), *entry));
    let mut scored: Vec<_> = scored.filter(|(score, _)| *score >= MIN_LIKENESS).collect();
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    scored.into_iter().take(MAX_SUGGESTIONS).map(|(_, entry)| entry).collect()
}

/// A path without what people and models get wrong most: letter case, the form of accents (macOS
/// stores them apart), the kind of slash, and what stands between words.
fn comparable(path: &str) -> String {
    let letters = path.trim_end_matches('/').nfkd().flat_map(char::to_lowercase);
    let letters = letters.map(|letter| if letter == '\\' { '/' } else { letter });
    letters.filter(|&letter| letter.is_alphanumeric() || "/.".contains(letter)).collect()
}

/// The right name in another folder, with another extension or with more words is nearly as good
/// as the right path.
fn likeness(wanted: &str, entry: &str) -> f64 {
    const OTHER_FOLDER: f64 = 0.05;
    const OTHER_EXTENSION: f64 = 0.9;
    const PART_OF_NAME: f64 = 0.8;
    const SHORTEST_PART: usize = 4;
    let (wanted_folder, wanted) = wanted.rsplit_once('/').unwrap_or(("", wanted));
    let (folder, name) = entry.rsplit_once('/').unwrap_or(("", entry));
    let wanted_stem = stem(wanted);
    let stem = stem(name);
    let is_part = wanted_stem.len() >= SHORTEST_PART && stem.contains(wanted_stem);
    let spelling = strsim::normalized_damerau_levenshtein(wanted_stem, stem);
    let of_name = match (wanted == name, wanted_stem == stem) {
        (true, _) => 1.0,
        (false, true) => OTHER_EXTENSION,
        (false, false) if is_part => spelling.clamp(PART_OF_NAME, OTHER_EXTENSION),
        (false, false) => spelling.min(OTHER_EXTENSION),
    };
    of_name - OTHER_FOLDER * (1.0 - strsim::sorensen_dice(wanted_folder, folder))
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

/// What the deepest folder on the way to `name` holds, folders first.
fn contents_near(name: &str, entries: &BTreeSet<&str>) -> String {
    let mut ancestors = name.rmatch_indices('/').map(|(at, _)| &name[..=at]);
    let folder = ancestors.find(|folder| entries.contains(folder)).unwrap_or("");
    let is_inside = |entry: &&str| {
        let rest = entry.strip_prefix(folder).unwrap_or("").trim_end_matches('/');
        !rest.is_empty() && !rest.contains('/')
    };
    let mut inside: Vec<_> = entries.iter().copied().filter(is_inside).collect();
    inside.sort_by_key(|entry| !entry.ends_with('/'));
    let folder =
        if folder.is_empty() { "The working folder".into() } else { format!("`{folder}`") };
    match inside.split_at(inside.len().min(MAX_ENTRIES_SHOWN)) {
        ([], _) => format!("{folder} has no files."),
        (all, []) => format!("{folder} holds: {}.", quoted(all)),
        (some, rest) => format!("{folder} holds: {} and {} more.", quoted(some), rest.len()),
    }
}

fn quoted(names: &[&str]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(", ")
}
