//! What a run learns in one folder is not told in another, unless the user names a namespace.

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply};

use crate::harness::{Project, assert_has, executor, role, script};

const SECRETS: [&str; 3] = ["48 million", "51 million", "53 million"];

/// A task that is told to `learn` leaves a note, a fact and an episode. One told to `ask` searches.
async fn project() -> (MockModel, Project) {
    let fact = json!({"text": "The lowest settlement offer is 48 million.", "task": "user"});
    let learned = json!({"episode": "The settlement offer may reach 51 million.", "facts": [fact]});
    let correction = json!({"facts": [{"text": "The billing port is now 9090."}]});
    let note = json!({"text": "A settlement offer of 53 million was refused."});
    let model = script()
        .on(role("summarizer").contains("LEARNED"), Reply::json(learned))
        .on(role("summarizer").contains("CORRECTED"), Reply::json(correction))
        .on(role("summarizer").system("episode"), Reply::json(json!({"facts": []})))
        .on_fn(role("summarizer"), |request| Reply::text(request.prompt()))
        .on(executor("learn").tool_results(0), Reply::tool_call("remember", note))
        .on(executor("learn"), "LEARNED")
        .on(executor("correct"), "CORRECTED")
        .on(
            executor("ask").tool_results(0),
            Reply::tool_call("recall", json!({"query": "settlement offer, billing port"})),
        )
        .otherwise("The settlement offer is drafted.")
        .start()
        .await;
    let project = Project::new(&model);
    project.write("a/x", "").write("b/x", "");
    (model, project)
}

async fn run(project: &Project, instruction: &str, folder: &str, flags: &[&str]) {
    let plan = project.plan(json!([{"id": "t", "instruction": instruction, "tools": ["memory"]}]));
    project
        .taskloom(&[&["run", "--plan", &plan, "--workdir", folder], flags].concat())
        .await
        .exits(0);
}

/// All that any role is sent during `work`.
async fn told(model: &MockModel, work: impl Future) -> String {
    let before = model.requests().len();
    work.await;
    model.requests()[before..].iter().map(|request| request.json().to_string()).collect()
}

const ASK: &str = "ask for the settlement offer and the billing port";

fn secrets_in(text: &str) -> usize {
    SECRETS.iter().filter(|secret| text.contains(*secret)).count()
}

async fn entries(project: &Project, flags: &[&str]) -> Vec<Value> {
    let listed = project.taskloom(&[&["memory", "list", "--json"], flags].concat()).await;
    serde_json::from_value(listed.exits(0).json()).unwrap()
}

#[tokio::test]
async fn notes_facts_and_episodes_stay_in_their_folder_and_a_persons_note_is_shared() {
    let (model, project) = project().await;
    project.taskloom(&["memory", "add", "A settlement offer needs a signature."]).await.exits(0);
    run(&project, "learn", "a", &[]).await;

    for (folder, secrets) in [("b", 0), (".", 0), ("a", 3)] {
        let told = told(&model, run(&project, ASK, folder, &[])).await;
        assert_eq!(secrets_in(&told), secrets, "{folder}");
        assert_has(told, "needs a signature");
        let found = project.taskloom(&["memory", "search", "offer", "--workdir", folder]).await;
        assert_eq!(secrets_in(&found.stdout), secrets, "{folder}");
    }
}

async fn check_that_memory_follows_its_folder(model: &MockModel, project: &Project) {
    let rename = |from, to| {
        std::fs::rename(project.workdir().join(from), project.workdir().join(to)).unwrap()
    };
    let secrets_told =
        async |folder| secrets_in(&told(model, run(project, ASK, folder, &[])).await);
    run(project, "learn", "a", &[]).await;

    rename("a", "b/archived");
    project.write("a/x", "");
    assert_eq!((secrets_told("a").await, secrets_told("b/archived").await), (0, 3));

    rename("a", "c");
    rename("b/archived", "a");
    assert_eq!((secrets_told("a").await, secrets_told("c").await), (3, 0));
}

#[tokio::test]
async fn what_a_folder_learned_follows_it_and_does_not_pass_to_the_next_of_its_name() {
    let (model, project) = project().await;
    check_that_memory_follows_its_folder(&model, &project).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn it_follows_its_folder_on_postgres_too() {
    let (model, project) = project().await;
    project.configure(&format!("[store]\nurl = '{}'", crate::postgres::new_store()));
    check_that_memory_follows_its_folder(&model, &project).await;
}

#[tokio::test]
async fn a_namespace_that_the_user_names_spans_folders() {
    let (model, project) = project().await;
    run(&project, "learn", "a", &["--namespace", "firm"]).await;
    assert_eq!(
        secrets_in(&told(&model, run(&project, ASK, "b", &["--namespace", "firm"])).await),
        3
    );
}

#[tokio::test]
async fn each_folder_keeps_its_own_copy_of_what_both_learn_also_through_an_export() {
    let (model, project) = project().await;
    run(&project, "learn", "a", &[]).await;
    run(&project, "learn", "b", &[]).await;
    let before = entries(&project, &[]).await;
    assert!(
        before.len() == 6 && before.iter().all(|it| it["superseded_by"].is_null()),
        "{before:?}"
    );

    project.taskloom(&["memory", "export", "-o", "../all.jsonl"]).await.exits(0);
    std::fs::remove_dir_all(project.home()).unwrap();
    project.taskloom(&["memory", "import", "../all.jsonl"]).await.exits(0);

    assert_eq!(entries(&project, &[]).await, before);
    assert_eq!(entries(&project, &["--workdir", "b"]).await, before[3..]);
    assert_eq!(secrets_in(&told(&model, run(&project, ASK, ".", &[])).await), 0);
}

#[tokio::test]
async fn a_shared_note_is_corrected_only_for_the_folder_that_knows_better() {
    let (model, project) = project().await;
    project.taskloom(&["memory", "add", "The billing port is 8080."]).await.exits(0);
    run(&project, "correct", "a", &[]).await;

    for (folder, ports) in [("a", [false, true]), ("b", [true, false])] {
        let told = told(&model, run(&project, ASK, folder, &[])).await;
        assert_eq!(["is 8080", "now 9090"].map(|port| told.contains(port)), ports, "{folder}");
    }
}

#[tokio::test]
async fn a_summary_is_made_of_one_folders_entries_and_stays_there() {
    let (model, project) = project().await;
    run(&project, "learn", "a", &[]).await;
    for note in ["A settlement offer needs a signature.", "A settlement offer lapses."] {
        project.taskloom(&["memory", "add", note]).await.exits(0);
    }

    project.taskloom(&["memory", "consolidate"]).await.exits(0);

    let summary = entries(&project, &["--workdir", "a"]).await.pop().unwrap();
    assert!(
        summary["kind"] == "summary" && !summary.to_string().contains("signature"),
        "{summary}"
    );
    assert_eq!(secrets_in(&told(&model, run(&project, ASK, "b", &[])).await), 0);
}

#[tokio::test]
async fn a_rerun_in_another_folder_or_namespace_is_not_told_what_the_first_run_was() {
    for elsewhere in [["--workdir", "b"], ["--namespace", "other"]] {
        let (model, project) = project().await;
        run(&project, "learn", "a", &[]).await;
        run(&project, ASK, "a", &[]).await;

        let told =
            told(&model, project.taskloom(&[&["rerun", "last"], &elsewhere[..]].concat())).await;
        assert!(told.contains(ASK) && secrets_in(&told) == 0, "{elsewhere:?}");
    }
}
