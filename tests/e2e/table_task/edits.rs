//! People work in the saved table, and a rerun keeps what they did.

use serde_json::{Value, json};
use taskloom_testkit::MockModel;

use super::{WRITE, faithful, readings, rerun, table, verdicts};
use crate::harness::{Process, Project, assert_has};

async fn saved_as(name: &str) -> (MockModel, Project) {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Delaware\nfee: 5.5").write("b.txt", "law: Utah\nfee: 7");
    let columns = json!([{"name": "law"}, {"name": "fee", "type": "number"}]);
    let tasks = table(json!({"files": "*.txt", "columns": columns, "save": name}));
    project.run_plan(tasks, WRITE).await.exits(0);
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
