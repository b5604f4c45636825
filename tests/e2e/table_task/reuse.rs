//! The rerun law for cells: a rerun has the cells of a clean run, and asks only for those whose
//! document, column or model is new.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use taskloom_testkit::Reply;

use super::{WRITE, asked, cells, columns, faithful, faithfully, shown, table, verdicts};
use crate::harness::{Project, assert_has, role, script};

const NAMES: [&str; 5] = ["law", "fee", "term", "seller", "buyer"];

#[tokio::test]
async fn a_rerun_has_a_clean_runs_cells_and_pays_only_for_new_ones() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let [model, other] = [faithful().start().await, faithful().start().await];
        let project = Project::new(&model);
        let mut files = BTreeMap::from([("0.txt".to_owned(), "law: v0\n".to_owned())]);
        let mut descriptions = BTreeMap::from([("law", 0)]);
        let mut paid = BTreeSet::new();
        for round in 0..8 {
            let [name, some_file] =
                [format!("{}.txt", random.u32(..5)), random.choice(files.keys()).unwrap().clone()];
            let column = random.choice(NAMES).unwrap();
            match random.u32(..5) {
                0 => _ = files.insert(name, files[&some_file].clone()),
                1 => _ = files.remove(&some_file).map(|text| files.insert(name, text)),
                2 => _ = files.insert(name, format!("{column}: v{round}\nterm: t{round}\n")),
                3 if descriptions.len() > 1 => _ = descriptions.remove(column),
                _ => _ = descriptions.insert(column, random.u32(..2)),
            }
            let clean = Project::new(&other);
            _ = std::fs::remove_dir_all(project.workdir().join("in"));
            for (name, text) in &files {
                project.write(format!("in/{name}"), text);
                clean.write(format!("in/{name}"), text);
            }
            let described = descriptions
                .iter()
                .map(|(name, it)| json!({"name": name, "description": format!("d{it}")}));
            let tasks = table(
                json!({"files": "in/*", "save": "t.csv", "columns": Value::from_iter(described)}),
            );
            let before = model.matching(role("executor")).len();

            clean.run_plan(tasks.clone(), WRITE).await.exits(0);
            match round {
                0 => project.run_plan(tasks, WRITE).await.exits(0),
                _ => project
                    .taskloom(&["rerun", "last", "--plan", &project.plan(tasks)])
                    .await
                    .exits(0),
            };

            assert_eq!(cells(&project).await, cells(&clean).await, "seed {seed}, round {round}");
            assert_eq!(project.read("t.csv"), clean.read("t.csv"));
            let needed = files.values().flat_map(|text| {
                descriptions
                    .iter()
                    .map(|(name, it)| (text.trim().to_owned(), name.to_string(), *it))
            });
            let needed = BTreeSet::from_iter(needed);
            let requests = model.matching(role("executor")).split_off(before);
            let mut bought = Vec::from_iter(requests.iter().flat_map(|it| {
                asked(it).into_iter().map(|name| (shown(it), descriptions[&*name], name))
            }));
            bought.sort();
            let mut new =
                Vec::from_iter(needed.difference(&paid).map(
                    |(text, name, it): &(String, String, u32)| (text.clone(), *it, name.clone()),
                ));
            new.sort();
            // A reply to the very same request of an older run may serve too.
            assert!(
                bought.iter().all(|cell| new.contains(cell)),
                "seed {seed}, round {round}: {bought:?}"
            );
            paid = needed;
        }
    }
}

#[tokio::test]
async fn a_sample_goes_on_in_a_rerun_and_a_forced_table_is_read_again() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    (0..3).for_each(|number| _ = project.write(format!("{number}.txt"), format!("law: L{number}")));
    let reads = || model.matching(role("executor")).len();

    project
        .run_plan(table(json!({"columns": columns(&["law"])})), &["--sample", "1"])
        .await
        .exits(3);
    assert_eq!(reads(), 1);
    project.taskloom(&["rerun", "last"]).await.exits(0);
    assert_eq!(reads(), 3);
    assert_has(
        project.taskloom(&["rerun", "last", "--dry-run"]).await.stdout,
        "Nothing would be redone",
    );
    let report = project.taskloom(&["rerun", "last", "--json"]).await.exits(0).json();
    assert_eq!(
        json!([report["usage"]["model_calls"], report["saved"]["model_calls"]]),
        json!([0, 4])
    );
    project.taskloom(&["rerun", "last", "--force", "terms"]).await.exits(0);
    assert_eq!(reads(), 6);
}

#[tokio::test]
async fn spellings_are_merged_once_and_stay_merged() {
    let merging = role("executor").prompt("the values");
    let same = |names: Value| Reply::json(json!({"same": [names]}));
    let model = script()
        .on(merging.clone().prompt("Nike Corp"), same(json!(["Nike Corp", "Nike Inc", "Invented"])))
        .on(merging.clone(), same(json!(["Nike Inc", "Nike"])))
        .on_fn(role("executor"), faithfully)
        .start()
        .await;
    let project = Project::new(&model);
    for (name, buyer) in [("a", "NIKE, Inc."), ("b", "Nike Inc"), ("c", "Nike"), ("d", "Puma")] {
        project.write(format!("{name}.txt"), format!("buyer: {buyer}"));
    }
    let buyers = async || {
        Value::from_iter(
            verdicts(&project).await.as_array().unwrap().iter().map(|it| it[0].clone()),
        )
    };

    project
        .run_plan(table(json!({"columns": [{"name": "buyer", "merge": true}]})), &[])
        .await
        .exits(0);
    assert_eq!(buyers().await, json!(["Nike Inc", "Nike Inc", "Nike Inc", "Puma"]));
    project.taskloom(&["rerun", "last"]).await.exits(0);
    assert_eq!(model.matching(merging).len(), 1);

    project.write("e.txt", "buyer: Nike Corp").taskloom(&["rerun", "last"]).await.exits(0);
    assert_eq!(buyers().await, json!(["Nike Inc", "Nike Inc", "Nike Inc", "Puma", "Nike Inc"]));
}
