//! There is one rule for what the folder's files are, and a file that is left out is a doubt.

use std::{collections::BTreeSet, ffi::OsStr, os::unix::ffi::OsStrExt, os::unix::fs::symlink};

use serde_json::json;
use taskloom_testkit::{Reply, Script};

use super::{WRITE, adding_up, assert_doubt, call, faithful, plan};
use crate::harness::{Project, assert_has, role, script, task};

/// Each folder that the property test puts files in, and whether a person would count those.
const FOLDERS: [(&str, bool); 10] = [
    ("", true),
    ("2024/", true),
    ("2024/Q1 [draft]/", true),
    ("private/", true),
    ("Verträge/", true),
    ("target/", false),
    (".Trash-1000/files/", false),
    ("2024/.ipynb_checkpoints/", false),
    ("__MACOSX/", false),
    ("node_modules/x/", false),
];
/// The same for the start of a file's name.
const PREFIXES: [(&str, bool); 4] = [("", true), ("a b ", true), ("~$", false), ("._", false)];

#[tokio::test]
async fn a_listing_a_search_and_sql_all_take_the_files_that_a_person_would() {
    let model = script().start().await;
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let project = Project::new(&model);
        project.write(".gitignore", "private/\ntarget/\n").write("first.csv", "n\n0\n");
        let mut expected = BTreeSet::from(["first.csv".to_owned()]);
        for number in 1..30 {
            let (folder, is_own_folder) = random.choice(FOLDERS).unwrap();
            let (prefix, is_own_file) = random.choice(PREFIXES).unwrap();
            let extension = random.choice(["csv", "CSV", "txt"]).unwrap();
            let name = format!("{folder}{prefix}{number}.{extension}");
            project.write(&name, format!("n\n{number}\n"));
            if is_own_folder && is_own_file && extension != "txt" {
                expected.insert(name);
            }
        }
        let tasks = json!([
            call("list", "list_files", json!({"glob": "*.csv"}), &[]),
            call("sql", "query_table", json!({"sql": "SELECT _file FROM '*.csv'"}), &[]),
            call("search", "search_files", json!({"pattern": "^n$"}), &[]),
        ]);

        let report = project.run_plan(tasks, &[]).await.exits(0).json();

        let names = |id: &str| {
            let lines = task(&report, id)["output"].as_str().unwrap().lines();
            let names = lines.map(|line| line.split(':').next().unwrap().to_owned());
            BTreeSet::from_iter(names.filter(|name| name.to_lowercase().ends_with(".csv")))
        };
        for id in ["list", "sql", "search"] {
            assert_eq!(names(id), expected, "seed {seed}, {id}: {}", task(&report, id)["output"]);
        }
    }
}

#[tokio::test]
async fn a_linked_file_or_folder_is_counted_once() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("in/a.txt", "Total: 100").write("archive/b.txt", "Total: 20");
    symlink("../archive", project.workdir().join("in/old")).unwrap();
    symlink("a.txt", project.workdir().join("in/latest.txt")).unwrap();

    for glob in ["*.txt", "in/**/*.txt"] {
        project.run_plan(adding_up(glob), WRITE).await.exits(0);
        assert_has(project.read("sum.csv").unwrap(), "120");
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_taken_is_a_doubt_only_if_the_glob_matches_it() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "Total: 100").write(OsStr::from_bytes(b"M\xfcller.md"), "Total: 20");
    project.run_plan(adding_up("*.txt"), WRITE).await.exits(0);

    project.write(OsStr::from_bytes(b"M\xfcller.txt"), "Total: 20");
    let report = project.run_plan(adding_up("*.txt"), WRITE).await.exits(3).json();
    assert_doubt(&report, "unread", "not UTF-8");
    assert_eq!(report["doubts"][0]["task"], "files");
    assert_has(report["answer"].clone(), "ller.txt");
}

#[tokio::test]
async fn a_folder_that_is_linked_from_outside_is_a_doubt() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "Total: 100").write("../share/b.txt", "Total: 20");
    symlink(project.outside("share"), project.workdir().join("share")).unwrap();

    let report = project.run_plan(adding_up("*.txt"), WRITE).await.exits(3).json();

    assert_doubt(&report, "unread", "`share` is left out");
}

#[tokio::test]
async fn an_empty_listing_is_an_answer_unless_a_task_was_to_work_on_it() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.md", "Total: 100");
    let listing = call("files", "list_files", json!({"glob": "*.txt"}), &[]);
    project.run_plan(json!([listing]), &[]).await.exits(0);

    let tasks = json!([listing, adding_up("*.txt")[1]]);
    let report = project.run_plan(tasks, &[]).await.exits(3).json();

    assert_doubt(&report, "unread", "No file matches `*.txt`");
}

#[tokio::test]
async fn a_planners_glob_may_leave_out_like_files_only_if_the_goal_names_the_type() {
    let model = faithful().on(role("planner"), plan(adding_up("*.txt"))).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "Total: 100").write("b.rtf", r"{\rtf1 Total: 20}");
    project.run_goal("Add up the TXT files", WRITE).await.exits(0);

    let report = project.run_goal("Add up every invoice", WRITE).await.exits(3).json();

    assert_doubt(&report, "unread", "b.rtf");
}

#[tokio::test]
async fn a_second_run_does_not_count_the_first_ones_output() {
    let model = script().start().await;
    let project = Project::new(&model);
    project.write("a.csv", "item,amount\nx,100\n");
    let save = json!({"path": "all.csv", "sql": "SELECT item, amount FROM '*.csv'"});
    let tasks = json!([
        call("sum", "query_table", json!({"sql": "SELECT sum(amount) AS s FROM '*.csv'"}), &[]),
        call("save", "write_table", save, &["sum"]),
    ]);

    for _ in 0..3 {
        let report = project.run_plan(tasks.clone(), WRITE).await.exits(0).json();
        assert_eq!(task(&report, "sum")["output"], "s\n100");
    }
}

#[tokio::test]
async fn a_backup_in_a_subfolder_is_a_doubt_that_an_agent_can_settle() {
    let query = |glob: &str| {
        Reply::tool_call("query_table", json!({"sql": format!("SELECT sum(n) FROM '{glob}'")}))
    };
    let tasks = json!([{"id": "a", "instruction": "Add up", "tools": ["data"]}]);
    for (second_turn, answer, code) in [
        (query("./*.csv"), "It is 700.", 0),
        (query("./*.csv"), "It is 1400.", 3),
        ("It is 1400.".into(), "", 3),
    ] {
        let script = Script::new()
            .on(role("executor").tool_results(0), query("*.csv"))
            .on(role("executor").tool_results(1), second_turn);
        let model = script.otherwise(answer).start().await;
        let project = Project::new(&model);
        project.write("a.csv", "n\n700\n").write("backup/a.csv", "n\n700\n");

        let report = project.run_plan(tasks.clone(), &[]).await.exits(code).json();

        if code != 0 {
            assert_doubt(&report, "ambiguous", "both are counted");
        }
    }
}

#[tokio::test]
async fn a_query_that_is_saved_as_text_has_all_its_rows_and_no_notes() {
    let model = script().start().await;
    let project = Project::new(&model);
    let rows = String::from_iter((0..3000).map(|n| format!("\ncustomer number {n},{n}")));
    project.write("t.csv", format!("Customers\n\nname,n{rows}\n"));
    let tasks = json!([
        call("q", "query_table", json!({"sql": "SELECT * FROM 't.csv'"}), &[]),
        call("save", "write_file", json!({"path": "out.txt", "content": "${q}"}), &["q"]),
    ]);

    project.run_plan(tasks, WRITE).await.exits(0);

    assert_eq!(project.read("out.txt").unwrap(), format!("name,n{rows}"));
}

#[tokio::test]
async fn an_agent_that_leaves_out_a_file_of_all_that_were_asked_for_is_doubted() {
    let read = |name: &str| json!({"path": name});
    let both =
        Reply::tool_call("read_file", read("inv1.txt")).and_call("read_file", read("inv2.txt"));
    for (third, content, calls) in [
        ("inv3.txt", "Total: 3", both.clone()),
        ("late.pdf", "%PDF-1.4\n\0", both.clone().and_call("read_file", read("late.pdf"))),
    ] {
        let script = Script::new().on(role("executor").tool_results(0), calls);
        let tasks = json!([{"id": "a", "instruction": "Add them up", "tools": ["read"]}]);
        let model =
            script.on(role("planner"), plan(tasks)).otherwise("They come to 3.").start().await;
        let project = Project::new(&model);
        project.write("inv1.txt", "Total: 1").write("inv2.txt", "Total: 2").write(third, content);

        let report = project.run_goal("Add up every invoice", &[]).await.exits(3).json();

        assert_doubt(&report, "unread", third);
    }
}

#[tokio::test]
async fn sql_is_right_or_doubted_on_second_downloads_placeholders_blanks_and_zones() {
    let model = script().start().await;
    let january = "id,n,at\na,,2024-01-01T23:00:00-05:00\nb,7,2024-01-02T01:00:00+01:00\n";
    for (other, content, sql, expected) in [
        ("jan (1).csv", january, "SELECT sum(n) FROM '*.csv'", "both are counted"),
        (".feb.csv.icloud", "", "SELECT sum(n) FROM '*.csv'", "only in iCloud"),
        ("feb.csv", "id,n\n\"c,20\n", "SELECT sum(n) FROM 'feb.csv'", "never closed"),
        ("x", "", "SELECT id FROM 'jan.csv' WHERE n = ''", "id\na\n"),
        ("x", "", "SELECT id FROM 'jan.csv' ORDER BY at", "id\nb\na\n"),
    ] {
        let project = Project::new(&model);
        project.write("jan.csv", january).write(other, content);

        let output = project
            .run_plan(json!([call("q", "query_table", json!({"sql": sql}), &[])]), &[])
            .await;

        assert_eq!(output.code == Some(0), other == "x", "{output:?}");
        let report = output.json();
        assert_has(
            format!("{}\n{}", report["answer"].as_str().unwrap_or_default(), report["error"]),
            expected,
        );
    }
}
