//! Which row of a sheet is which row of the table, after people have sorted, added and edited.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::{Edit, shown};
use crate::{
    export::{CheckedTable, SheetContent, csv_field, day_number},
    table::{grid::Grid, totals::is_total_label},
};

/// People put a title or a few notes above a header, and no more.
const MOST_ROWS_ABOVE: usize = 20;
/// Of one document's changed rows, at most so many pairs are compared.
const MOST_PAIRS: usize = 4_000_000;

/// A sheet whose header is known.
pub(super) struct Located<'g> {
    pub name: &'g str,
    pub header: usize,
    pub grid: &'g Grid,
    columns: HashMap<String, usize>,
    is_csv: bool,
}

impl<'g> Located<'g> {
    /// None if no row has the names of the columns that tell rows apart.
    pub(super) fn of(
        name: &'g str,
        grid: &'g Grid,
        content: &SheetContent,
        is_csv: bool,
    ) -> Option<Self> {
        grid.iter().take(MOST_ROWS_ABOVE).find_map(|(&header, names)| {
            let mut sheet = Self { name, header, grid, columns: HashMap::new(), is_csv };
            for (at, name) in names.iter().enumerate() {
                let rival = sheet.column(name);
                let fit = |column| sheet.fit(column, content, name);
                if rival.is_none_or(|rival| fit(at) > fit(rival)) {
                    sheet.columns.insert(name.to_lowercase(), at);
                }
            }
            content.rows.columns[..content.keys]
                .iter()
                .all(|key| sheet.column(key).is_some())
                .then_some(sheet)
        })
    }

    /// How many cells of `column` hold a value that `content` has under `name`. A person's own column
    /// may have the same name.
    fn fit(&self, column: usize, content: &SheetContent, name: &str) -> usize {
        let own = content.rows.columns.iter().position(|it| it.eq_ignore_ascii_case(name));
        let Some(own) = own else { return 0 };
        let values = content.rows.values.iter().map(|row| shown(&row[own]));
        let values = HashSet::<_>::from_iter(values.filter(|it| !it.is_empty()));
        self.body().filter(|&row| values.contains(self.text(row, column))).count()
    }

    pub(super) fn blank(name: &'g str, grid: &'g Grid) -> Self {
        Self { name, header: 0, grid, columns: HashMap::new(), is_csv: false }
    }

    pub(super) fn column(&self, name: &str) -> Option<usize> {
        self.columns.get(&name.to_lowercase()).copied()
    }

    pub(super) fn text(&self, row: usize, column: usize) -> &'g str {
        self.grid.get(&row).and_then(|cells| cells.get(column)).map_or("", String::as_str)
    }

    /// The numbers of the rows under the header.
    pub(super) fn body(&self) -> impl Iterator<Item = usize> + use<'g> {
        self.grid.range(self.header + 1..).map(|(row, _)| *row)
    }

    /// Whether a cell of this row calls it a total.
    pub(super) fn is_total(&self, row: usize) -> bool {
        self.grid.get(&row).into_iter().flatten().any(|text| is_total_label(text))
    }

    /// Where each row of `content` is on the sheet.
    pub(super) fn rows_of(&self, content: &SheetContent) -> Vec<Option<usize>> {
        self.rows_among(
            &Vec::from_iter(self.body()),
            content,
            &Vec::from_iter(0..content.rows.values.len()),
        )
    }

    /// Which of the sheet's `candidates` each of these `rows` of `content` is.
    pub(super) fn rows_among(
        &self,
        candidates: &[usize],
        content: &SheetContent,
        rows: &[usize],
    ) -> Vec<Option<usize>> {
        let names = content.rows.columns.iter().enumerate();
        let shared =
            Vec::from_iter(names.filter_map(|(column, name)| Some((column, self.column(name)?))));
        let on_sheet = |&row: &usize| {
            Vec::from_iter(shared.iter().map(|it| plainly(self.unescaped(self.text(row, it.1)))))
        };
        let in_table = |&row: &usize| {
            Vec::from_iter(shared.iter().map(|it| plainly(&shown(&content.rows.values[row][it.0]))))
        };
        let on_sheet = Vec::from_iter(candidates.iter().map(on_sheet));
        let pairs = pair(
            &on_sheet,
            &Vec::from_iter(rows.iter().map(in_table)),
            content.keys.min(shared.len()),
            Unlike::AreRetyped,
        );
        pairs.into_iter().map(|at| at.map(|at| candidates[at])).collect()
    }

    /// The sheet's cell `at` a place, beside the one of `content` that belongs there.
    pub(super) fn edit(
        &self,
        at: (usize, usize),
        content: &SheetContent,
        (row, column): (usize, usize),
        number: usize,
    ) -> Edit {
        let values = &content.rows.values[row];
        Edit {
            sheet: content.name,
            place: self.place(at),
            file: shown(&values[0]),
            number,
            column: content.rows.columns[column].clone(),
            subject: (content.name == CheckedTable::SHEETS[1]).then(|| shown(&values[2])),
            was: values[column].clone(),
            text: self.unescaped(self.text(at.0, at.1)).to_owned(),
            is_of_earlier_row: true,
        }
    }

    /// As a spreadsheet names it.
    pub(super) fn place(&self, (row, column): (usize, usize)) -> String {
        let places = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
        let letters = Vec::from_iter(places.map(|rest| char::from(b'A' + (rest % 26) as u8)));
        let sheet = if self.is_csv { String::new() } else { format!("{}!", self.name) };
        format!("{sheet}{}{}", String::from_iter(letters.iter().rev()), row + 1)
    }

    /// Without the apostrophe that keeps a CSV field from being run.
    pub(super) fn unescaped<'t>(&self, text: &'t str) -> &'t str {
        text.strip_prefix('\'')
            .filter(|rest| self.is_csv && rest.starts_with(['=', '@', '+', '-']))
            .unwrap_or(text)
    }
}

/// Whether a cell with `text` holds `value`.
pub(super) fn says(text: &str, value: &Value) -> bool {
    let is_number = |number: f64| {
        let is_it = |it: f64| (it - number).abs() <= number.abs() * 1e-14;
        match text.strip_suffix('%') {
            Some(percent) => percent.parse().is_ok_and(|it| is_it(it) || is_it(it / 100.0)),
            None => text.parse().is_ok_and(is_it),
        }
    };
    let is_day = |day: f64| day_number(text).is_some_and(|it| (it - day).abs() < 1.0 / 86_400.0);
    let text = plainly(text);
    text == plainly(&shown(value))
        || text == plainly(&csv_field(value))
        || value.as_f64().is_some_and(is_number)
        || value.as_str().and_then(day_number).is_some_and(is_day)
}

/// Without the spaces and control characters that files do not keep.
fn plainly(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    Vec::from_iter(words).join(" ")
}

/// For each row of `content`, which of its document's rows it is about.
pub(super) fn numbers(content: &SheetContent) -> Vec<usize> {
    let rows = &content.rows.values;
    match content.name == CheckedTable::SHEETS[1] {
        true => rows.iter().map(|row| row[1].as_u64().unwrap_or_default() as usize).collect(),
        false => {
            rows.chunk_by(|one, next| one[0] == next[0]).flat_map(|rows| 1..=rows.len()).collect()
        }
    }
}

/// Which row of `before` each row of `now` was, once the documents have their new names.
pub(super) fn successors(
    before: &SheetContent,
    now: &SheetContent,
    renames: &HashMap<String, String>,
) -> Vec<Option<usize>> {
    let position = |name: &String| before.rows.columns.iter().position(|it| it == name);
    let others = now
        .rows
        .columns
        .iter()
        .enumerate()
        .skip(1)
        .filter_map(|(at, name)| Some((position(name)?, at)));
    let (then, today): (Vec<_>, Vec<_>) = [(0, 0)].into_iter().chain(others).unzip();
    let texts = |content: &SheetContent, columns: &[usize]| {
        let row =
            |values: &Vec<Value>| Vec::from_iter(columns.iter().map(|&it| shown(&values[it])));
        Vec::from_iter(content.rows.values.iter().map(row))
    };
    let mut old = texts(before, &then);
    let taken = HashSet::<_>::from_iter(renames.values());
    for name in old.iter_mut().map(|row| &mut row[0]).filter(|_| before.lists_files()) {
        match renames.get(name) {
            Some(new) => name.clone_from(new),
            // Another document has moved to its name.
            None if taken.contains(name) => name.clear(),
            None => {}
        }
    }
    pair(&old, &texts(now, &today), now.keys, Unlike::AreOthers)
}

/// What to make of several rows that have nothing in common with those in their places.
#[derive(Clone, Copy, PartialEq)]
enum Unlike {
    /// A spreadsheet may spell every date and number anew.
    AreRetyped,
    AreOthers,
}

/// Each row's first `keys` cells, and how many rows before it have the same.
fn places(rows: &[Vec<String>], keys: usize) -> Vec<(&[String], usize)> {
    let mut counts = HashMap::<_, usize>::new();
    let place = |key| (key, *counts.entry(key).and_modify(|count| *count += 1).or_default());
    rows.iter().map(|row| &row[..keys]).map(place).collect()
}

/// For each of `wanted`, which of `given` it is: one with the same first `keys` cells, and the most
/// like it in the others.
fn pair(
    given: &[Vec<String>],
    wanted: &[Vec<String>],
    keys: usize,
    unlike: Unlike,
) -> Vec<Option<usize>> {
    let (given_places, wanted_places) = (places(given, keys), places(wanted, keys));
    // Of two equal rows, each stays itself when the other is edited.
    let at_place = HashMap::<_, _>::from_iter(given_places.iter().zip(0..));
    let unmoved = |(row, place): (&Vec<String>, &_)| {
        at_place.get(place).copied().filter(|&at: &usize| given[at] == *row)
    };
    let mut pairs = Vec::from_iter(wanted.iter().zip(&wanted_places).map(unmoved));
    let paired = HashSet::<_>::from_iter(pairs.iter().flatten().copied());
    let mut equal = HashMap::<_, VecDeque<_>>::new();
    for at in (0..given.len()).filter(|at| !paired.contains(at)) {
        equal.entry(&given[at]).or_default().push_back(at);
    }
    for (row, pair) in wanted.iter().zip(&mut pairs).filter(|(_, pair)| pair.is_none()) {
        *pair = equal.get_mut(row).and_then(VecDeque::pop_front);
    }

    let mut groups = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    equal
        .into_values()
        .flatten()
        .for_each(|at| groups.entry(&given[at][..keys]).or_default().0.push(at));
    for at in (0..wanted.len()).filter(|&at| pairs[at].is_none()) {
        groups.entry(&wanted[at][..keys]).or_default().1.push(at);
    }
    for (mut free, mut open) in groups.into_values() {
        free.sort_unstable();
        let likeness = |one: usize, other: usize| {
            given[one][keys..]
                .iter()
                .zip(&wanted[other][keys..])
                .filter(|(one, other)| one == other && !one.is_empty())
                .count()
        };
        let candidates = open.iter().filter(|_| free.len() * open.len() <= MOST_PAIRS);
        let candidates = candidates
            .flat_map(|&other| free.iter().map(move |&one| (likeness(one, other), one, other)));
        let filled =
            |other: usize| wanted[other][keys..].iter().filter(|it| !it.is_empty()).count();
        let mut alike = Vec::from_iter(
            candidates.filter(|&(same, _, other)| same > 0 && 2 * same >= filled(other)),
        );
        alike.sort_by_key(|&(same, one, other)| (std::cmp::Reverse(same), other, one));
        let mut taken = HashSet::new();
        for (_, one, other) in alike {
            if pairs[other].is_none() && taken.insert(one) {
                pairs[other] = Some(one);
            }
        }
        free.retain(|one| !taken.contains(one));
        open.retain(|&other| pairs[other].is_none());
        let is_retyped = |(&other, &one): (&usize, &usize)| {
            (unlike == Unlike::AreRetyped || wanted[other].len() == keys + 1)
                && given_places[one] == wanted_places[other]
        };
        if free.len() == open.len() && (free.len() == 1 || open.iter().zip(&free).all(is_retyped)) {
            open.into_iter().zip(free).for_each(|(other, one)| pairs[other] = Some(one));
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paired(given: &[&str], wanted: &[&str], unlike: Unlike) -> Vec<Option<usize>> {
        let row = |line: &&str| Vec::from_iter(line.split(' ').map(str::to_owned));
        let [given, wanted] = [given, wanted].map(|it| Vec::from_iter(it.iter().map(row)));
        pair(&given, &wanted, 1, unlike)
    }

    #[test]
    fn an_edit_to_the_first_of_two_equal_rows_is_to_the_first() {
        let pairs = paired(&["a tea 4", "a tea 3"], &["a tea 3", "a tea 3"], Unlike::AreRetyped);
        assert_eq!(pairs, [Some(0), Some(1)]);
    }

    #[test]
    fn rows_with_nothing_in_common_are_the_same_only_if_retyped_in_their_places() {
        let (written, others) =
            (["a tea 3", "a jam 4", "a oil 5"], ["a rye 6", "a ham 7", "a oil 5"]);
        assert_eq!(paired(&others, &written, Unlike::AreRetyped), [Some(0), Some(1), Some(2)]);
        assert_eq!(paired(&others, &written, Unlike::AreOthers), [None, None, Some(2)]);
        let replaced = ["a oil 5", "a rye 6", "a ham 7"];
        assert_eq!(paired(&replaced, &written, Unlike::AreRetyped), [None, None, Some(0)]);
    }
}
