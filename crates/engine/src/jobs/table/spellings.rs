//! Making one spelling of each name in a column. A model sees each distinct value once, and what it
//! decides holds in later runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use taskloom_agent::{Agent, Brief, Kept, Section, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{Column, Digest, Usage};

use super::{
    reader::{json_in, object},
    support::squeezed,
};

const QUESTION: &str = include_str!("prompts/spellings.txt");
/// How many values one request holds. In the order of their letters, most spellings are neighbours.
const BATCH: usize = 300;

/// What each of `values` becomes, unless it stays.
pub(super) async fn merge(
    agent: &Agent<'_>,
    column: &Column,
    values: BTreeSet<String>,
    tape: &Tape,
) -> Result<BTreeMap<String, String>, Stop> {
    let model = &agent.backend.profile().name;
    let key_of = |value: &String| Digest::of_serialized(&("spelling", model, &column.name, value));
    let kept = agent.cache.kept::<String>(tape, &Vec::from_iter(values.iter().map(key_of)))?;
    let settled =
        values.iter().zip(kept).filter_map(|(value, it)| Some((value.clone(), it?.value)));
    let mut merged = BTreeMap::from_iter(settled);

    // Letter case and punctuation take no model. A spelling that is settled leads.
    let mut by_letters = BTreeMap::new();
    for value in merged.values().chain(values.iter().rev().filter(|it| !merged.contains_key(*it))) {
        by_letters.entry(squeezed(value)).or_insert_with(|| value.clone());
    }
    let names = Vec::from_iter(by_letters.values().cloned());
    let established = BTreeSet::from_iter(merged.values().cloned());
    let mut renamed = BTreeMap::new();
    for (number, batch) in names.chunks(BATCH).enumerate() {
        if batch.len() < 2 || batch.iter().all(|name| established.contains(name)) {
            continue;
        }
        for mut group in groups_in(agent, column, batch, tape.branch(&number.to_string())).await? {
            group.sort_by_key(|name| !established.contains(name));
            let new = group.iter().skip(1).filter(|name| !established.contains(*name));
            renamed.extend(new.map(|name| (name.clone(), group[0].clone())));
        }
    }
    for value in values {
        let name = by_letters.get(&squeezed(&value)).unwrap_or(&value);
        let name = renamed.get(name).unwrap_or(name).clone();
        merged.entry(value).or_insert(name);
    }
    let keep = |(value, name): (&String, &String)| Kept {
        key: key_of(value),
        value: name.clone(),
        cost: Usage::default(),
    };
    Kept::put_on(&Vec::from_iter(merged.iter().map(keep)), tape);
    merged.retain(|value, name| value != name);
    Ok(merged)
}

/// The groups of `names` that the model takes for the same. No name is in two.
async fn groups_in(
    agent: &Agent<'_>,
    column: &Column,
    names: &[String],
    tape: Tape,
) -> Result<Vec<Vec<String>>, Stop> {
    let group = json!({"type": "array", "items": {"type": "string"}});
    let schema = object([("same", json!({"type": "array", "items": group}))]);
    let brief = Brief {
        sections: vec![Section::new("the values", format!("{}: {}", column.name, json!(names)))],
        instruction: QUESTION.trim_end().to_owned(),
        ..Brief::default()
    };
    let reply = Agent { schema: Some(&schema), ..agent.clone() }.ask(tape, brief).await?;
    let reply = json_in(&reply);
    let groups = reply["same"].as_array().ok_or_else(|| {
        Stop::failed(format!(
            "the model did not say which spellings of {} are the same",
            column.name
        ))
    })?;
    let mut unused = BTreeSet::from_iter(names.iter().map(String::as_str));
    let known = |group: &Value| {
        let names = group.as_array().into_iter().flatten().filter_map(Value::as_str);
        names.filter(|name| unused.remove(*name)).map(str::to_owned).collect()
    };
    Ok(groups.iter().map(known).collect())
}
