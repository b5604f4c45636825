//! A saved table carries its checking, and takes nothing of a person's.

use serde_json::json;
use taskloom_testkit::Reply;

use super::{WRITE, columns, faithful, faithfully, table};
use crate::harness::{Project, assert_has, role, script};

async fn sheet(project: &Project, name: &str) -> String {
    let arguments = json!({"sql": format!("SELECT * FROM 'out/t.xlsx#{name}'")}).to_string();
    project.taskloom(&["tools", "call", "query_table", &arguments]).await.exits(0).stdout
}

#[tokio::test]
async fn a_workbook_has_a_clean_sheet_the_evidence_and_the_files() {
    let invented = Reply::json(json!({"law": {"quote": "law: Utah", "value": "Texas"}}));
    let script = script().on(role("executor").prompt("law: Utah"), invented);
    let model = script.on_fn(role("executor"), faithfully).start().await;
    let project = Project::new(&model);
    project
        .write("a.txt", "law: =Ohio")
        .write("b.txt", "law: Utah")
        .write("c.txt", "law: =Ohio")
        .write("x.bin", "\0");

    project
        .run_plan(table(json!({"columns": columns(&["law"]), "save": "out/t.xlsx"})), WRITE)
        .await
        .exits(3);

    assert_has(
        sheet(&project, "Table").await,
        "file,law,_copy_of,_error\na.txt,=Ohio,NULL,NULL\nc.txt,=Ohio,a.txt,NULL\nb.txt,NULL,",
    );
    assert_has(sheet(&project, "Evidence").await, "b.txt,1,law,NULL,doubtful,law: Utah,NULL,");
    let files = sheet(&project, "Files").await;
    assert_has(&*files, "c.txt,Not read: it is a copy of a.txt");
    assert_has(files, "x.bin,Not read: it is no document");

    project.write("b.txt", "law: Iowa").taskloom(&["rerun", "last"]).await.exits(0);
    assert_has(sheet(&project, "Table").await, "b.txt,Iowa");
}

#[tokio::test]
async fn saving_asks_first_and_never_takes_its_own_file_for_a_document() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let tasks = table(json!({"columns": columns(&["law"]), "save": "t.csv"}));
    let paused =
        project.write("a.txt", "law: Ohio").run_plan(tasks.clone(), &[]).await.exits(4).json();
    assert_has(paused["approvals"][0]["preview"].clone(), "+a.txt,Ohio");
    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);
    let saved = project.read("t.csv").unwrap();

    project.run_plan(tasks, WRITE).await.exits(0);

    assert_eq!(
        (project.read("t.csv").unwrap(), model.matching(role("executor")).len()),
        (saved, 2)
    );
}

#[tokio::test]
async fn a_sample_or_a_rerun_does_not_replace_a_whole_or_corrected_table_unasked() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Ohio").write("b.txt", "law: Utah");
    let tasks = table(json!({"columns": columns(&["law"]), "save": "t.csv"}));
    let whole = project.run_plan(tasks.clone(), WRITE).await.exits(0).json();

    project.run_plan(tasks, &["--allow", "write", "--sample", "1"]).await.exits(4);
    assert_has(project.read("t.csv").unwrap(), "Utah");

    project.write("t.csv", "mine").write("b.txt", "law: Iowa");
    project.taskloom(&["rerun", whole["run_id"].as_str().unwrap()]).await.exits(4);
    assert_eq!(project.read("t.csv").unwrap(), "mine");
}

#[tokio::test]
async fn write_table_puts_in_one_sheet_and_leaves_the_others() {
    let model = script().start().await;
    let project = Project::new(&model);
    let put = |id: &str, sql: &str| {
        let arguments = json!({"path": format!("out/t.xlsx#{id}"), "sql": sql});
        json!({"id": id, "call": {"tool": "write_table", "arguments": arguments}})
    };
    project.write("a.csv", "item,day,n\n<a&b>,2024-01-31,2\n");
    let mut sum = put("Sum", "SELECT sum(n) AS total FROM 'out/t.xlsx#Items'");
    sum["depends_on"] = json!(["Items", "Other"]);
    let tasks =
        json!([put("Items", "SELECT * FROM 'a.csv'"), put("Other", "SELECT 'x' AS y"), sum]);
    project.run_plan(tasks, WRITE).await.exits(0);

    project.write("a.csv", "item,day,n\n<a&b>,2024-01-31,5\n");
    project.run_plan(json!([put("Items", "SELECT * FROM 'a.csv'")]), WRITE).await.exits(0);

    assert_eq!(sheet(&project, "Items").await, "item,day,n\n<a&b>,2024-01-31,5\n");
    assert_eq!(sheet(&project, "Sum").await, "total\n2\n");
    assert_eq!(sheet(&project, "Other").await, "y\nx\n");
}

#[tokio::test]
async fn another_tables_workbook_is_no_document() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Ohio\nfee: 5");

    for (column, file) in [("law", "laws.xlsx"), ("fee", "fees.xlsx")] {
        let tasks = table(json!({"columns": columns(&[column]), "save": file}));
        project.run_plan(tasks, WRITE).await.exits(0);
    }

    assert_eq!(super::verdicts(&project).await, json!([["5", "checked"]]));
}
