//! Trials added up for each candidate, and laid out as tables.

use std::collections::BTreeMap;

use console::{Alignment, measure_text_width, pad_str};
use serde::Serialize;
use taskloom_protocol::Usage;

use super::{
    suite::Case,
    table_checks::Counts,
    trial::{Candidate, Trial},
};

#[derive(Serialize)]
pub struct Score<'a> {
    #[serde(flatten)]
    candidate: &'a Candidate,
    trial_count: u32,
    pass_count: u32,
    pub pass_rate: f64,
    usage: Usage,
    duration_ms: u64,
    tables: Vec<FieldScore<'a>>,
    /// Passes and trials, by case.
    #[serde(skip)]
    cases: BTreeMap<&'a str, (u32, u32)>,
}

/// One field of one table, over all of a candidate's trials.
#[derive(Serialize)]
struct FieldScore<'a> {
    case: &'a str,
    file: &'a str,
    /// None for all fields together.
    field: Option<&'a str>,
    #[serde(flatten)]
    counts: Counts,
}

impl<'a> Score<'a> {
    pub fn of(candidate: &'a Candidate, trials: &'a [Trial<'a>]) -> Self {
        let mut usage = Usage::default();
        let mut duration_ms = 0;
        let mut cases = BTreeMap::new();
        let mut fields = BTreeMap::<_, Counts>::new();
        for trial in trials.iter().filter(|trial| std::ptr::eq(trial.candidate, candidate)) {
            usage += trial.usage;
            duration_ms += trial.duration_ms;
            let (passed, trials) = cases.entry(trial.case).or_insert((0, 0));
            *passed += u32::from(trial.passed);
            *trials += 1;
            for (file, table) in &trial.tables {
                let each = table.fields.iter().map(|(name, counts)| (Some(name.as_str()), counts));
                for (field, counts) in each.chain([(None, &table.all_fields)]) {
                    *fields.entry((trial.case, file.as_str(), field)).or_default() += *counts;
                }
            }
        }
        let field_score = |((case, file, field), counts)| FieldScore { case, file, field, counts };
        let tables = fields.into_iter().map(field_score).collect();
        let pass_count = cases.values().map(|(passed, _)| passed).sum();
        let trial_count: u32 = cases.values().map(|(_, trials)| trials).sum();
        let pass_rate = f64::from(pass_count) / f64::from(trial_count.max(1));
        Self { candidate, trial_count, pass_count, pass_rate, usage, duration_ms, tables, cases }
    }

    fn field_rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.tables.iter().map(|FieldScore { case, file, field, counts }| {
            let Candidate { model, mode, .. } = self.candidate;
            let names = [model, mode.name(), case, file, field.unwrap_or("(all)")];
            let figures = [counts.precision(), counts.recall(), counts.f1()];
            names
                .map(String::from)
                .into_iter()
                .chain(figures.map(|it| format!("{it:.2}")))
                .collect()
        })
    }

    fn row(&self) -> Vec<String> {
        let mean = |total: f64| total / f64::from(self.trial_count.max(1));
        vec![
            self.candidate.model.clone(),
            self.candidate.mode.name().into(),
            format!("{}/{}", self.pass_count, self.trial_count),
            format!("{:.0}%", self.pass_rate * 100.0),
            format!("{:.0}", mean(self.usage.total_tokens() as f64)),
            self.usage.cost_usd.map_or("-".into(), |usd| format!("${:.4}", mean(usd))),
            format!("{:.1} s", mean(self.duration_ms as f64 / 1000.0)),
        ]
    }
}

/// A row for each case, then one for each candidate, and then one for each field of a table.
pub fn tables(cases: &[Case], scores: &[Score<'_>]) -> Vec<String> {
    let row = |first: &str, cell: &dyn Fn(&Score<'_>) -> String| -> Vec<String> {
        [first.to_owned()].into_iter().chain(scores.iter().map(cell)).collect()
    };
    let mut by_case = vec![
        row("", &|score| score.candidate.model.clone()),
        row("case", &|score| score.candidate.mode.name().into()),
    ];
    by_case.extend(cases.iter().map(|case| {
        row(&case.name, &|score| {
            let tally = score.cases.get(case.name.as_str());
            tally.map_or("-".into(), |(passed, trials)| format!("{passed}/{trials}"))
        })
    }));
    let heads = ["model", "mode", "passed", "rate", "tokens/run", "cost/run", "time/run"];
    let mut by_setup = vec![heads.map(String::from).to_vec()];
    by_setup.extend(scores.iter().map(Score::row));
    let heads = ["model", "mode", "case", "table", "field", "precision", "recall", "F1"];
    let mut by_field = vec![heads.map(String::from).to_vec()];
    by_field.extend(scores.iter().flat_map(Score::field_rows));
    let filled = [by_case, by_setup, by_field].into_iter().filter(|rows| rows.len() > 1);
    Vec::from_iter(filled.map(|rows| aligned(&rows))).join(&String::new())
}

fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let widest = |at: usize| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let cells: Vec<_> =
            cells.map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None)).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
