//! A table that a run wrote, scored against the expected rows. Rows are paired by a key, and each
//! value counts once: as right, as wrong, or as missed.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::AddAssign,
    path::PathBuf,
};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::spelling::{Spelling, column_name};

/// Where a fan-out puts each item's input.
const ITEM_COLUMN: &str = "item";
/// How many differences a trial's report names for one table.
const NAMED_DIFFERENCES: usize = 200;

type Values = BTreeSet<String>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableCheck {
    /// The file with the right rows.
    pub expected: PathBuf,
    key: String,
    /// Default: every other column of `expected`.
    #[serde(default)]
    fields: Vec<String>,
    #[serde(default)]
    ignore: Vec<String>,
    #[serde(default = "perfect")]
    pub min_f1: f64,
    /// By key, the values of each of `fields`.
    #[serde(skip)]
    right_rows: BTreeMap<Values, Vec<Values>>,
}

fn perfect() -> f64 {
    1.0
}

#[derive(Debug, Default, Serialize)]
pub struct TableScore {
    pub all_fields: Counts,
    pub fields: BTreeMap<String, Counts>,
    /// Why values count as missed wholesale, such as a column that is not there.
    pub problems: Vec<String>,
    differences: Vec<Difference>,
}

#[derive(Debug, Serialize)]
struct Difference {
    key: String,
    field: String,
    expected: Values,
    found: Values,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    right: usize,
    wrong: usize,
    missed: usize,
}

impl TableCheck {
    /// Takes in the rows of `expected`, or says what is wrong with them.
    pub fn expect(&mut self, rows: &[Value]) -> Result<(), String> {
        if !(0.0..=1.0).contains(&self.min_f1) {
            return Err("`min_f1` is a number from 0 to 1".into());
        }
        let columns = columns_of(rows);
        if self.fields.is_empty() {
            let others = columns.iter().filter(|it| column_name(it) != column_name(&self.key));
            self.fields = others.map(|&name| name.clone()).collect();
        }
        let mut named = self.fields.iter().chain([&self.key]);
        if let Some(name) = named.find(|name| column(&columns, name).is_none()) {
            return Err(format!("it has no column `{name}`, or no rows"));
        }
        for (number, (key, values)) in (1..).zip(self.spell(rows)) {
            if key.is_empty() || self.right_rows.insert(key, values).is_some() {
                return Err(format!("row {number} needs a `{}` of its own", self.key));
            }
        }
        match self.right_rows.values().flatten().all(Values::is_empty) {
            true => Err("it has no values beside its keys".into()),
            false => Ok(()),
        }
    }

    pub fn score(&self, table: Result<Vec<Value>, String>) -> TableScore {
        let mut score = TableScore::default();
        let rows = table.unwrap_or_else(|problem| {
            score.problems.push(problem);
            Vec::new()
        });
        let columns = columns_of(&rows);
        let mut lacking =
            Vec::from_iter(self.fields.iter().filter(|it| column(&columns, it).is_none()));
        lacking.extend(self.key_column(&columns).is_none().then_some(&self.key));
        if !rows.is_empty() {
            score.problems.extend(lacking.iter().map(|name| format!("it has no column `{name}`")));
        }

        let nothing = vec![Values::new(); self.fields.len()];
        let mut unpaired = self.right_rows.clone();
        for (key, found) in self.spell(&rows) {
            let expected = unpaired.remove(&key);
            score.add_row(&self.fields, &key, expected.as_ref().unwrap_or(&nothing), &found);
        }
        for (key, expected) in &unpaired {
            score.add_row(&self.fields, key, expected, &nothing);
        }
        score
    }

    fn key_column<'c>(&self, columns: &[&'c String]) -> Option<&'c String> {
        column(columns, &self.key).or_else(|| column(columns, ITEM_COLUMN))
    }

    /// Each row's key, and the values of its fields.
    fn spell(&self, rows: &[Value]) -> Vec<(Values, Vec<Values>)> {
        let spelling = Spelling::of(rows, &self.ignore);
        let columns = columns_of(rows);
        let key = self.key_column(&columns);
        let fields = Vec::from_iter(self.fields.iter().map(|name| column(&columns, name)));
        let spell_row = |row: &Value| {
            let values = |name: Option<&String>| {
                name.map(|name| spelling.values(&row[name])).unwrap_or_default()
            };
            (values(key), fields.iter().copied().map(values).collect())
        };
        rows.iter().map(spell_row).collect()
    }
}

fn columns_of(rows: &[Value]) -> Vec<&String> {
    rows.first().and_then(Value::as_object).map(|row| row.keys().collect()).unwrap_or_default()
}

fn column<'c>(columns: &[&'c String], name: &str) -> Option<&'c String> {
    columns.iter().copied().find(|column| column_name(column) == column_name(name))
}

impl TableScore {
    fn add_row(&mut self, fields: &[String], key: &Values, expected: &[Values], found: &[Values]) {
        for ((field, expected), found) in fields.iter().zip(expected).zip(found) {
            let right = expected.intersection(found).count();
            let counts =
                Counts { right, wrong: found.len() - right, missed: expected.len() - right };
            self.all_fields += counts;
            *self.fields.entry(field.clone()).or_default() += counts;
            if expected != found && self.differences.len() < NAMED_DIFFERENCES {
                self.differences.push(Difference {
                    key: key.iter().cloned().collect(),
                    field: field.clone(),
                    expected: expected.clone(),
                    found: found.clone(),
                });
            }
        }
    }
}

impl Counts {
    pub fn precision(self) -> f64 {
        share(self.right, self.right + self.wrong)
    }

    pub fn recall(self) -> f64 {
        share(self.right, self.right + self.missed)
    }

    pub fn f1(self) -> f64 {
        share(2 * self.right, 2 * self.right + self.wrong + self.missed)
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.right += other.right;
        self.wrong += other.wrong;
        self.missed += other.missed;
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let counts = json!({
            "precision": self.precision(),
            "recall": self.recall(),
            "f1": self.f1(),
            "right": self.right,
            "wrong": self.wrong,
            "missed": self.missed,
        });
        counts.serialize(serializer)
    }
}
