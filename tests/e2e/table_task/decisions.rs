//! A person's decision on a cell is never asked for twice.

use std::fs;

use serde_json::{Value, json};
use taskloom_testkit::Reply;

use super::{
    WRITE, cells, columns, decide, faithful, faithfully, filler, readings, rerun, shown, table,
    verdicts,
};
use crate::{
    harness::{Project, assert_has, eventually, role, script, task},
    server::{Server, answer},
};

fn law() -> Value {
    table(json!({"files": "*.txt", "columns": columns(&["law"]), "save": "t.csv"}))
}

#[tokio::test]
async fn a_correction_reaches_the_sql_and_the_file_with_no_new_reading_and_can_be_taken_back() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let fee = json!([{"name": "fee", "type": "number"}]);
    let mut tasks = table(json!({"files": "*.txt", "columns": fee, "save": "t.csv"}));
    let sum =
        json!({"tool": "query_table", "arguments": {"sql": "SELECT sum(fee) AS n FROM terms"}});
    tasks.as_array_mut().unwrap().push(json!({"id": "sum", "depends_on": ["terms"], "call": sum}));
    project.write("a.txt", "fee: 5").write("b.txt", "fee: 7").run_plan(tasks, WRITE).await.exits(0);

    decide(&project, "correct a.txt fee 1,250.50").await.exits(0);
    decide(&project, "confirm ./b.txt FEE").await.exits(0);

    assert_has(task(&rerun(&project, 0).await, "sum")["output"].to_string(), "1257.5");
    assert_has(project.read("t.csv").unwrap(), "a.txt,1250.5");
    assert_eq!(verdicts(&project).await, json!([[1250.5, "corrected"], [7, "confirmed"]]));
    assert!(cells(&project).await[0]["decided_ms"].is_i64());

    decide(&project, "take-back a.txt fee").await.exits(0);
    assert_has(task(&rerun(&project, 0).await, "sum")["output"].to_string(), "12");
    assert_eq!(readings(&model), 2);
}

#[tokio::test]
async fn a_decision_outlasts_new_files_and_columns_a_rename_and_prune_until_it_is_deleted() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Delaware\nfee: 5").run_plan(law(), WRITE).await.exits(0);
    decide(&project, "correct a.txt law California").await.exits(0);

    assert_has(project.taskloom(&["prune", "last"]).await.exits(0).stderr, "decisions --delete");
    fs::rename(project.workdir().join("a.txt"), project.workdir().join("z.txt")).unwrap();
    let wider = table(json!({"files": "*.txt", "columns": columns(&["fee", "law"])}));
    project.write("b.txt", "law: Utah").run_plan(wider.clone(), &[]).await.exits(0);

    assert_eq!(verdicts(&project).await[3], json!(["California", "corrected"]));
    project.taskloom(&["decisions", "--delete"]).await.exits(0);
    project.run_plan(wider, &[]).await.exits(0);
    assert_eq!(verdicts(&project).await[3], json!(["Delaware", "checked"]));
}

#[tokio::test]
async fn a_changed_document_is_read_again_and_the_old_decision_stands_beside_it() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Delaware").run_plan(law(), WRITE).await.exits(0);
    decide(&project, "correct a.txt law California").await.exits(0);

    rerun(project.write("a.txt", "law: Ohio"), 0).await;

    let cell = &cells(&project).await[0];
    assert_eq!([&cell["value"], &cell["earlier_decision"]["value"]], ["Ohio", "California"]);
    let review = project.taskloom(&["review", "last", "terms", "--json"]).await.exits(0).json();
    assert_eq!(review["attention"][0]["item"], "a.txt");
}

#[tokio::test]
async fn another_folder_with_the_same_document_knows_nothing_of_a_decision() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Delaware").run_plan(law(), WRITE).await.exits(0);
    decide(&project, "correct a.txt law California").await.exits(0);

    let other = project.write("../other/a.txt", "law: Delaware").outside("other");
    project.taskloom(&["rerun", "last", "--workdir", other.to_str().unwrap()]).await.exits(0);

    assert_has(project.read("../other/t.csv").unwrap(), "a.txt,Delaware");
}

#[tokio::test]
async fn a_renamed_folder_takes_its_decisions_along_and_leaves_none_to_its_old_name() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Delaware").run_plan(law(), WRITE).await.exits(0);
    decide(&project, "correct a.txt law California").await.exits(0);

    let archive = project.write("../old/notes", "").outside("old/archive");
    fs::rename(project.workdir(), &archive).unwrap();
    project.write("a.txt", "law: Ohio").run_plan(law(), WRITE).await.exits(0);

    assert_eq!(cells(&project).await[0]["earlier_decision"], Value::Null);
    project.taskloom(&["decisions", "--delete"]).await.exits(0);
    let there = ["--allow", "write", "--workdir", archive.to_str().unwrap()];
    project.run_plan(law(), &there).await.exits(0);
    assert_has(project.read("../old/archive/t.csv").unwrap(), "a.txt,California");
}

#[tokio::test]
async fn a_copy_in_its_folders_place_gets_the_decisions_and_cannot_change_the_originals() {
    for (steps, value) in
        [("none", "California"), ("take-back", "Delaware"), ("delete", "Delaware")]
    {
        let model = faithful().start().await;
        let project = Project::new(&model);
        project.write("a.txt", "law: Delaware").run_plan(law(), WRITE).await.exits(0);
        decide(&project, "correct a.txt law California").await.exits(0);
        let original = project.outside("original");
        fs::rename(project.workdir(), &original).unwrap();
        project.write("a.txt", "law: Delaware");

        match steps {
            "take-back" => {
                rerun(&project, 0).await;
                decide(&project, "take-back a.txt law").await.exits(0);
            }
            "delete" => _ = project.taskloom(&["decisions", "--delete"]).await.exits(0),
            _ => {}
        }

        rerun(&project, 0).await;
        assert_has(project.read("t.csv").unwrap(), value);
        let there = ["--allow", "write", "--workdir", original.to_str().unwrap()];
        project.run_plan(law(), &there).await.exits(0);
        assert_has(project.read("../original/t.csv").unwrap(), "a.txt,California");
    }
}

#[tokio::test]
async fn a_correction_that_comes_after_its_run_has_used_the_cell_is_a_doubt() {
    for (line, code) in [("correct a.txt law Ohio", 3), ("confirm a.txt law", 0)] {
        let model = faithful().start().await;
        let project = Project::new(&model);
        project.write("a.txt", "law: Delaware").run_plan(law(), &[]).await.exits(4);

        decide(&project, line).await.exits(0);

        project.taskloom(&["approve", "last"]).await.exits(0);
        project.taskloom(&["resume", "last"]).await.exits(code);
    }
}

#[tokio::test]
async fn a_watch_takes_up_a_correction() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Delaware").run_plan(law(), WRITE).await.exits(0);
    let watch = project.write("a.txt", "law: Utah").spawn(&["rerun", "last", "--watch"]);
    let saves = async |law| {
        eventually(async || project.read("t.csv").filter(|it| it.contains(law))).await;
    };
    saves("Utah").await;

    decide(&project, "correct a.txt law Ohio").await.exits(0);

    saves("Ohio").await;
    watch.kill().await;
}

#[tokio::test]
async fn deciding_the_doubtful_cell_completes_the_rerun() {
    let invented = Reply::json(json!({"law": {"quote": "law: Utah", "value": "Texas"}}));
    let model = script().on(role("executor"), invented).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Utah").run_plan(law(), WRITE).await.exits(3);
    let before = readings(&model);

    decide(&project, "correct a.txt law Utah --quote Utah").await.exits(0);

    assert_eq!(rerun(&project, 0).await["doubts"], json!([]));
    assert_eq!((&cells(&project).await[0]["quote"], readings(&model)), (&json!("Utah"), before));
}

#[tokio::test]
async fn a_decision_that_fits_no_cell_is_refused_by_its_cause() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let columns = json!([{"name": "due", "type": "date"}, {"name": "kind", "options": ["a", "b"]}]);
    project
        .write("a.txt", "due: 2024-01-31")
        .run_plan(table(json!({"columns": columns})), &[])
        .await
        .exits(0);

    for (line, cause) in [
        ("confirm b.txt due", "it has a.txt"),
        ("confirm a.txt law", "due, kind"),
        ("correct a.txt due soon", "soon"),
        ("correct a.txt due 03/04/2024", "03/04/2024"),
        ("correct a.txt kind c", "a, b"),
        ("correct a.txt kind a --quote invented", "does not have the words"),
        ("take-back a.txt due", "nobody has decided"),
    ] {
        assert_has(decide(&project, line).await.exits(2).stderr, cause);
    }
    assert_eq!(project.taskloom(&["decisions", "--json"]).await.exits(0).json(), json!([]));
}

#[tokio::test]
async fn a_confirmed_quote_finds_the_passage_in_a_new_document_and_leaves_done_cells_alone() {
    let clause = |state: &str| format!("Disputes go before the tribunals sitting in {state}.");
    let find = move |request: &taskloom_testkit::Request| {
        let state = ["Ohio", "Utah"].into_iter().find(|it| shown(request).contains(&clause(it)));
        match state {
            Some(it) => Reply::json(json!({"forum": {"quote": clause(it), "value": it}})),
            None => faithfully(request),
        }
    };
    let model = script().on_fn(role("executor"), find).start().await;
    let project = Project::new(&model);
    let long = |state| format!("{}{}\n{}", filler(300), clause(state), filler(300));
    let tasks = table(json!({"columns": columns(&["forum"])}));
    project.write("a.txt", long("Ohio")).run_plan(tasks, &[]).await.exits(0);
    let unaided = readings(&model);
    decide(&project, "confirm a.txt forum").await.exits(0);

    rerun(project.write("b.txt", long("Utah")), 0).await;

    assert_eq!(verdicts(&project).await, json!([["Ohio", "confirmed"], ["Utah", "checked"]]));
    assert!(unaided > 1 && readings(&model) == unaided + 1);
}

#[tokio::test]
async fn the_service_takes_decisions_and_lists_what_is_left() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let server = Server::start(project.write("a.txt", "law: Delaware"), WRITE).await;
    let run = server.submit(law()).await;
    server.until(&run, "completed").await;
    let task = format!("/v1/runs/{run}/tasks/terms");
    let post = async |more: Value, status| {
        let mut body = json!({"item": "a.txt", "column": "law", "action": "correct"});
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let request = server.request(reqwest::Method::POST, &format!("{task}/decisions"));
        answer(request.json(&body), status).await
    };

    post(json!({}), 422).await;
    assert_eq!(post(json!({"value": "Ohio"}), 200).await["model_value"], "Delaware");

    let review = server.get(&format!("{task}/review")).await;
    assert_eq!((&review["pending"], &review["sample"]), (&json!(1), &json!([])));
}

#[tokio::test]
async fn decisions_of_format_1_still_settle_their_cells() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Delaware").write("b.txt", "law: Utah");
    let folder = project.workdir().canonicalize().unwrap();
    let folder = taskloom_protocol::Digest::of(folder.to_str().unwrap());
    let dump = include_str!("../../fixtures/decisions-v1.sql").replace("FOLDER", folder.as_str());
    fs::create_dir(project.home()).unwrap();
    rusqlite::Connection::open(project.home().join("decisions.db"))
        .unwrap()
        .execute_batch(&dump)
        .unwrap();

    project.run_plan(law(), WRITE).await.exits(0);

    assert_eq!(
        verdicts(&project).await,
        json!([["California", "corrected"], ["Utah", "confirmed"]])
    );
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn decisions_move_to_postgres_and_are_made_and_deleted_there() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project
        .write("a.txt", "law: Delaware")
        .write("b.txt", "law: Utah")
        .run_plan(law(), WRITE)
        .await
        .exits(0);
    decide(&project, "correct a.txt law California").await.exits(0);

    project.configure(&format!("[store]\nurl = '{}'", crate::postgres::new_store()));
    project.taskloom(&["migrate"]).await.exits(0);
    decide(&project, "confirm b.txt law").await.exits(0);
    rerun(project.write("c.txt", "law: Iowa"), 0).await;

    assert_has(project.read("t.csv").unwrap(), "a.txt,California");
    let deleted = project.taskloom(&["decisions", "--delete"]).await.exits(0);
    assert_has(deleted.stdout, "Deleted 2 decisions");
}
