//! People work in the saved table, and a rerun keeps what they did.

use serde_json::{Value, json};
use taskloom_testkit::MockModel;

use super::{WRITE, columns, decide, faithful, readings, rerun, table, verdicts};
use crate::harness::{Process, Project, assert_has};

fn law_and_fee(save: &str) -> Value {
    let columns = json!([{"name": "law"}, {"name": "fee", "type": "number"}]);
    table(json!({"files": "*.txt", "columns": columns, "save": save}))
}

async fn saved_as(name: &str) -> (MockModel, Project) {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Delaware\nfee: 5.5").write("b.txt", "law: Utah\nfee: 7");
    project.run_plan(law_and_fee(name), WRITE).await.exits(0);
    (model, project)
}

#[tokio::test]
async fn an_edited_csv_gives_corrections_and_keeps_a_colleagues_column_however_it_was_saved() {
    for (edited, new_row) in [
        ("file,law,fee,note\na.txt,Ohio,5.5,ask Bo\nb.txt,Utah,7,\n", "c.txt,Iowa,1.5"),
        ("note,fee,law,file\n,7,Utah,b.txt\nask Bo,5.50,Ohio,a.txt\n", "1.5,Iowa,c.txt"),
        (
            "\u{feff}file;law;fee;note\r\na.txt;Ohio;5,5;ask Bo\r\nb.txt;Utah;7;\r\n",
            "c.txt;Iowa;1,5",
        ),
        (
            "Contracts\n\nFile,Law,Fee,note\na.txt,Ohio,5.5,ask Bo\n\nb.txt,Utah,7,\n",
            "c.txt,Iowa,1.5",
        ),
    ] {
        let (model, project) = saved_as("t.csv").await;

        rerun(project.write("t.csv", edited).write("c.txt", "law: Iowa\nfee: 1.5"), 0).await;
        rerun(project.write("b.txt", "law: Maine\nfee: 7"), 0).await;

        let saved = project.read("t.csv").unwrap();
        for part in ["Ohio", "ask Bo", "Maine", new_row] {
            assert_has(&*saved, part);
        }
        let verdicts = verdicts(&project).await;
        assert_eq!(
            [&verdicts[0], &verdicts[1]],
            [&json!(["Ohio", "corrected"]), &json!([5.5, "checked"])]
        );
        assert_eq!(readings(&model), 4);
    }
}

#[tokio::test]
async fn what_a_rerun_cannot_keep_is_named_cell_by_cell_and_asked_for() {
    let (_model, project) = saved_as("t.csv").await;
    let edited = "file,law,fee,note\na.txt,Delaware,5.5,\nb.txt,Utah,ask Bo,urgent\n";

    let report = rerun(project.write("t.csv", edited).write("b.txt", "law: Utah\nfee: 9"), 4).await;

    assert_has(report["approvals"][0]["preview"].clone(), "C3");
    assert_eq!(project.read("t.csv").unwrap(), edited);
    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);
    assert_has(project.read("t.csv").unwrap(), "b.txt,Utah,9,urgent");
}

#[tokio::test]
async fn a_table_that_came_from_another_machine_keeps_its_notes_and_is_asked_for() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let edited = "file,law,note\na.txt,Ohio,ask Bo\n";
    let tasks = table(json!({"files": "*.txt", "columns": columns(&["law"]), "save": "t.csv"}));
    project.write("a.txt", "law: Delaware").write("t.csv", edited);

    project.run_plan(tasks, WRITE).await.exits(4);

    assert_eq!(project.read("t.csv").unwrap(), edited);
    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);
    assert_has(project.read("t.csv").unwrap(), "a.txt,Delaware,ask Bo");
}

#[tokio::test]
async fn a_workbook_from_another_machine_is_asked_for_only_if_it_holds_a_persons_work() {
    for (is_corrected, code) in [(false, 0), (true, 4)] {
        let (model, first) = saved_as("t.xlsx").await;
        if is_corrected {
            decide(&first, "correct a.txt law Ohio").await.exits(0);
            rerun(&first, 0).await;
        }
        let second = Project::new(&model);
        second.write("t.xlsx", std::fs::read(first.workdir().join("t.xlsx")).unwrap());
        second.write("a.txt", "law: Delaware\nfee: 6").write("b.txt", "law: Maine\nfee: 7");

        second.run_plan(law_and_fee("t.xlsx"), WRITE).await.exits(code);
    }
}

#[tokio::test]
async fn a_table_that_is_typed_back_to_an_older_version_is_asked_for_but_not_after_an_undo() {
    for (is_undone, code) in [(false, 4), (true, 0)] {
        let (_model, project) = saved_as("t.csv").await;
        let older = project.read("t.csv").unwrap();
        rerun(project.write("a.txt", "law: Ohio\nfee: 5.5"), 0).await;

        match is_undone {
            true => _ = project.taskloom(&["undo", "last"]).await.exits(0),
            false => _ = project.write("t.csv", &older),
        }

        rerun(&project, code).await;
        assert_eq!(project.read("t.csv").unwrap() == older, !is_undone);
    }
}

#[tokio::test]
async fn a_total_that_would_miss_the_new_rows_is_asked_about_once() {
    let (_model, project) = saved_as("t.csv").await;
    let edited = project.read("t.csv").unwrap() + "Total,,12.5\r\n";
    rerun(project.write("t.csv", edited).write("b.txt", "law: Maine\nfee: 7"), 0).await;

    let report = rerun(project.write("c.txt", "law: Iowa\nfee: 1"), 4).await;

    assert_has(report["approvals"][0]["preview"].clone(), "total in row 4");
    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);
    rerun(project.write("d.txt", "law: Iowa\nfee: 2"), 0).await;
}

#[tokio::test]
async fn a_column_that_was_sorted_alone_gives_no_corrections() {
    let (_model, project) = saved_as("t.csv").await;
    rerun(project.write("c.txt", "law: Iowa\nfee: 1"), 0).await;

    let sorted = "file,law,fee\na.txt,Delaware,1\nb.txt,Utah,5.5\nc.txt,Iowa,7\n";
    let report = rerun(project.write("t.csv", sorted), 4).await;

    assert_has(report["approvals"][0]["preview"].clone(), "changed places");
    assert_eq!(project.taskloom(&["decisions", "--json"]).await.exits(0).json(), json!([]));
}

#[tokio::test]
async fn a_colleagues_column_with_the_name_of_one_of_ours_stays_theirs() {
    let (_model, project) = saved_as("t.csv").await;

    let edited = "file,Law,law,fee\na.txt,fine,Delaware,5.5\nb.txt,ask Bo,Utah,7\n";
    rerun(project.write("t.csv", edited).write("b.txt", "law: Maine\nfee: 7"), 0).await;

    assert_has(project.read("t.csv").unwrap(), "b.txt,ask Bo,Maine,7");
    assert_eq!(verdicts(&project).await[0], json!(["Delaware", "checked"]));
}

#[tokio::test]
async fn a_code_may_lose_its_zeros_to_a_spreadsheet_but_gains_them_only_from_a_person() {
    for (typed, verdict) in [("7", ["007", "checked"]), ("0007", ["0007", "corrected"])] {
        let (_model, project) = saved_as("t.csv").await;
        rerun(project.write("a.txt", "law: 007\nfee: 1"), 0).await;

        let edited = format!("file,law,fee\na.txt,{typed},1\nb.txt,Utah,7\n");
        rerun(project.write("t.csv", edited), 0).await;

        assert_eq!(verdicts(&project).await[0], json!(verdict));
    }
}

#[tokio::test]
async fn a_list_whose_entry_has_a_semicolon_is_not_split_by_an_edit() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let columns = json!([{"name": "party", "list": true}]);
    let tasks = table(json!({"files": "*.txt", "columns": columns, "save": "t.csv"}));
    project
        .write("a.txt", "party: Ash; Elm and Co\nparty: Oak")
        .run_plan(tasks, WRITE)
        .await
        .exits(0);

    let edited = project.read("t.csv").unwrap().replace("Oak", "Yew");
    let report = rerun(project.write("t.csv", edited), 4).await;

    assert_has(report["approvals"][0]["preview"].clone(), "semicolon");
}

async fn python(project: &Project, code: &str) -> String {
    let code = format!("import json, openpyxl\nbook = openpyxl.load_workbook('t.xlsx')\n{code}");
    Process::spawn(&mut project.program("/usr/bin/python3", &["-c", &code]))
        .finish()
        .await
        .exits(0)
        .stdout
}

async fn save_in_libreoffice(project: &Project) {
    let script =
        "soffice --headless --convert-to xlsx --outdir ../again t.xlsx && mv ../again/t.xlsx .";
    Process::spawn(&mut project.program("sh", &["-c", script])).finish().await.exits(0);
}

#[tokio::test]
#[ignore = "needs LibreOffice and Debian's python3-openpyxl"]
async fn a_workbook_keeps_columns_notes_formulas_and_sheets_through_reruns_and_libreoffice() {
    let (_model, project) = saved_as("t.xlsx").await;
    let edit = "sheet = book['Table']
sheet['B2'], sheet['D1'], sheet['D3'] = 'Ohio', 'twice', '=C3*2'
sheet['B3'].comment = openpyxl.comments.Comment('ask Bo', 'Al')
book.create_sheet('Mine')['A1'] = '=SUM(Table!C:C)'
book.save('t.xlsx')";
    python(&project, edit).await;

    rerun(project.write("0.txt", "law: Iowa\nfee: 1"), 0).await;
    save_in_libreoffice(&project).await;
    rerun(project.write("b.txt", "law: Utah\nfee: 10"), 0).await;
    save_in_libreoffice(&project).await;

    let read = "values = openpyxl.load_workbook('t.xlsx', data_only=True)
print(json.dumps([list(values['Table'].values), values['Mine']['A1'].value, book['Table']['B3'].comment.text]))";
    let rows = json!([
        ["file", "law", "fee", "twice"],
        ["a.txt", "Ohio", 5.5, null],
        ["b.txt", "Utah", 10, 20],
        ["0.txt", "Iowa", 1, null],
    ]);
    let found: Value = serde_json::from_str(&python(&project, read).await).unwrap();
    assert_eq!(found, json!([rows, 16.5, "ask Bo"]));
}

#[tokio::test]
#[ignore = "needs Debian's python3-openpyxl"]
async fn a_percentage_is_taken_as_it_was_typed_and_its_format_goes_with_it() {
    let (_model, project) = saved_as("t.xlsx").await;
    let type_it = "cell = book['Table']['C3']
cell.value, cell.number_format = 0.15, '0%'
book.save('t.xlsx')";
    python(&project, type_it).await;

    rerun(&project, 0).await;
    assert_eq!(verdicts(&project).await[3], json!([15, "corrected"]));

    decide(&project, "correct b.txt fee 20").await.exits(0);
    rerun(&project, 0).await;
    let read = "cell = book['Table']['C3']\nprint(cell.value, cell.number_format)";
    assert_eq!(python(&project, read).await.trim(), "20 General");
}

#[tokio::test]
#[ignore = "needs Debian's python3-openpyxl"]
async fn what_was_typed_on_the_evidence_of_a_workbook_from_another_machine_is_asked_for() {
    for place in ["D2", "F2", "H2"] {
        let (model, first) = saved_as("t.xlsx").await;
        python(&first, &format!("book['Evidence']['{place}'] = 'Ohio'\nbook.save('t.xlsx')")).await;
        let second = Project::new(&model);
        second.write("t.xlsx", std::fs::read(first.workdir().join("t.xlsx")).unwrap());
        second.write("a.txt", "law: Delaware\nfee: 5.5").write("b.txt", "law: Utah\nfee: 7");

        let report = second.run_plan(law_and_fee("t.xlsx"), WRITE).await.exits(4).json();

        assert_has(report["approvals"][0]["preview"].clone(), &format!("Evidence!{place}"));
    }
}

fn retype(project: &Project, old: &str, new: &str) {
    project.write("t.csv", project.read("t.csv").unwrap().replace(old, new));
}

#[tokio::test]
async fn the_models_own_value_typed_back_over_a_correction_is_not_reverted() {
    let (_model, project) = saved_as("t.csv").await;
    retype(&project, "Delaware", "Ohio");
    rerun(&project, 0).await;

    retype(&project, "Ohio", "Delaware");
    project.taskloom(&["rerun", "last"]).await;

    assert!(!project.read("t.csv").unwrap().contains("Ohio"));
}

#[tokio::test]
async fn an_edit_follows_the_table_to_another_file_and_is_asked_about_if_its_column_goes() {
    let (_model, project) = saved_as("t.csv").await;
    retype(&project, "Delaware", "Ohio");
    let plan = project.plan(law_and_fee("final.csv"));
    project.taskloom(&["rerun", "last", "--plan", &plan]).await.exits(0);
    assert_has(project.read("final.csv").unwrap(), "Ohio");

    let (_model, project) = saved_as("t.csv").await;
    retype(&project, "Delaware", "Ohio");
    let renamed = json!({"files": "*.txt", "columns": columns(&["state", "fee"]), "save": "t.csv"});
    let plan = project.plan(table(renamed));
    let asked = project.taskloom(&["rerun", "last", "--json", "--plan", &plan]).await.exits(4);
    assert_has(
        asked.json()["approvals"][0]["preview"].clone(),
        "\"Ohio\". Its column is no longer",
    );
}
