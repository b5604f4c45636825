//! The two queues, and what a random sample shows.

use serde_json::{Value, json};
use taskloom_testkit::Reply;

use super::{cells, columns, decide, faithful, faithfully, rerun, table, verdicts};
use crate::harness::{Project, assert_has, role, script};

async fn review(project: &Project) -> Value {
    project.taskloom(&["review", "last", "terms", "--json"]).await.exits(0).json()
}

#[tokio::test]
async fn only_verdicts_in_the_random_order_count_and_thirty_right_show_ninety_percent() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    (0..40)
        .for_each(|number| _ = project.write(format!("{number}.txt"), format!("law: No{number}")));
    project.run_plan(table(json!({"columns": columns(&["law"])})), &[]).await.exits(0);
    let sample = review(&project).await["sample"].take();
    let sample = sample.as_array().unwrap().iter().map(|it| it["item"].as_str().unwrap());
    let sample = Vec::from_iter(sample);
    assert_eq!(sample.len(), 30);

    for item in &sample[1..] {
        decide(&project, &format!("confirm {item} law")).await.exits(0);
    }
    assert_eq!(review(&project).await["accuracy"], json!([]));
    decide(&project, &format!("confirm {} law", sample[0])).await.exits(0);

    let summary = project.taskloom(&["rerun", "last"]).await.exits(0).stderr;
    assert_has(summary, "law: 30 right of 30, so between 90% and 100%");
    decide(&project, &format!("correct {} law Ohio", sample[7])).await.exits(0);
    assert_eq!(rerun(&project, 0).await["accuracy"][0]["right"], 29);
}

#[tokio::test]
async fn a_cell_on_which_a_second_model_differs_needs_attention() {
    let other = Reply::json(json!({"law": {"quote": "seat: Utah", "value": "Utah"}}));
    let script = script().on(role("second").prompt("seat: Utah"), other);
    let model =
        script.on_fn(role("executor"), faithfully).on_fn(role("second"), faithfully).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Ohio\nseat: Utah").write("b.txt", "law: Iowa");
    let tasks = table(json!({"columns": columns(&["law"]), "second_model": "second"}));

    project.run_plan(tasks, &[]).await.exits(3);

    assert_eq!(verdicts(&project).await, json!([[null, "doubtful"], ["Iowa", "checked"]]));
    assert_has(cells(&project).await[0]["reason"].clone(), "second model gives Utah");
    assert_eq!(review(&project).await["attention"].as_array().unwrap().len(), 1);
    decide(&project, "confirm a.txt law").await.exits(0);
    rerun(&project, 0).await;
    assert_eq!(verdicts(&project).await[0], json!(["Ohio", "confirmed"]));
}
