//! Tools that ask first, and taking back what they did.

use serde_json::{Value, json};
use taskloom_testkit::{Gate, Reply, Script};

use crate::harness::{Project, assert_has, eventually, executor, role, script, task};

fn writer(script: Script) -> Script {
    let write = Reply::tool_call("write_file", json!({"path": "note.txt", "content": "new\n"}));
    script.on(executor("write").tool_results(0), write).otherwise(Reply::text("done"))
}

fn writer_and_bystander() -> Value {
    json!([
        {"id": "writer", "instruction": "write", "tools": ["write"]},
        {"id": "other", "instruction": "other"},
    ])
}

#[tokio::test]
async fn a_run_does_all_it_can_pauses_and_goes_on_without_repeating_a_request() {
    let model = writer(script()).start().await;
    let project = Project::new(&model);
    project.write("note.txt", "old\n");

    let report =
        project.run_plan(writer_and_bystander(), &["--concurrency", "1"]).await.exits(4).json();
    assert_eq!(
        (&task(&report, "writer")["status"], &task(&report, "other")["status"]),
        (&json!("waiting"), &json!("completed"))
    );
    assert_has(report["approvals"][0]["preview"].clone(), "-old\n+new");
    project.taskloom(&["resume", "last"]).await.exits(4);
    assert_eq!(project.read("note.txt").unwrap(), "old\n");

    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);
    assert_eq!((project.read("note.txt").unwrap().as_str(), model.requests().len()), ("new\n", 4));

    assert_has(project.taskloom(&["diff", "last"]).await.exits(0).stdout, "-old\n+new");
    project.write("note.txt", "mine\n").taskloom(&["undo", "last"]).await.exits(1);
    assert_eq!(project.read("note.txt").unwrap(), "mine\n");
    project.write("note.txt", "new\n").taskloom(&["undo", "last"]).await.exits(0);
    assert_eq!(project.read("note.txt").unwrap(), "old\n");
}

#[tokio::test]
async fn a_denial_goes_back_to_the_model_with_its_reason() {
    let model = writer(script()).start().await;
    let project = Project::new(&model);
    project.run_plan(writer_and_bystander(), &[]).await.exits(4);

    project.taskloom(&["deny", "last", "--reason", "not today"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(3);

    assert_has(model.matching(executor("write"))[1].last_message(), "not today");
    assert_eq!(project.read("note.txt"), None);
}

#[tokio::test]
async fn an_approval_is_for_those_arguments_and_reaches_a_live_run() {
    let second_write = Gate::new();
    let again = Reply::tool_call("write_file", json!({"path": "other.txt", "content": "x"}));
    let script = script()
        .on(executor("other"), Reply::text("done").held_by(&second_write))
        .on(executor("write").tool_results(1), again.opening(&second_write));
    let model = writer(script).start().await;
    let project = Project::new(&model);

    let run = project.spawn_plan(writer_and_bystander(), &[]);
    eventually(async || {
        (project.taskloom(&["approve", "last"]).await.code == Some(0)).then_some(())
    })
    .await;

    let report = run.finish().await.exits(4).json();
    assert_eq!(report["approvals"][0]["arguments"]["path"], "other.txt");
    assert_eq!((project.read("note.txt").is_some(), project.read("other.txt")), (true, None));
}

#[tokio::test]
async fn two_tasks_edit_one_file_and_a_stale_whole_write_is_refused() {
    let (has_read, edited) = (Gate::new(), Gate::new());
    let edit = |old: &str| {
        Reply::tool_call("edit_file", json!({"path": "f", "old": old, "new": old.to_uppercase()}))
    };
    let model = script()
        .on(executor("stale").tool_results(0), Reply::tool_call("read_file", json!({"path": "f"})))
        .on(
            executor("stale").tool_results(1),
            Reply::tool_call("write_file", json!({"path": "f", "content": "mine"}))
                .opening(&has_read)
                .held_by(&edited),
        )
        .on(executor("one").tool_results(0), edit("one").held_by(&has_read))
        .on(executor("two").tool_results(0), edit("two").held_by(&has_read))
        .on(executor("one"), Reply::text("done").opening(&edited))
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let project = Project::new(&model);
    let tasks = ["stale", "one", "two"]
        .map(|id| json!({"id": id, "instruction": id, "tools": ["read", "write"]}));

    project
        .write("f", "one\r\ntwo\r\n")
        .run_plan(json!(tasks), &["--allow", "write"])
        .await
        .exits(3);

    assert_eq!(project.read("f").unwrap(), "ONE\r\nTWO\r\n");
    assert_has(model.matching(executor("stale"))[2].last_message(), "changed");
}

#[tokio::test]
async fn reads_of_one_turn_overlap_and_writes_keep_their_order() {
    let turn = Reply::tool_call("wait", json!({}))
        .and_call("signal", json!({}))
        .and_call("append", json!({"n": 1}))
        .and_call("append", json!({"n": 2}));
    let model = script()
        .on(role("executor").tool_results(0), turn)
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let project = Project::new(&model);
    project.configure(
        r#"
        [tools]
        wait = { command = ["sh", "-c", "until [ -e flag ]; do sleep 0.02; done; echo seen"], description = "Wait.", effect = "read" }
        signal = { command = ["touch", "flag"], description = "Signal.", effect = "read" }
        append = { command = ["sh", "-c", "n=$(cat); case $n in *1*) sleep 0.2;; esac; echo $n >> log"], description = "Append." }
        [groups.all]
        tools = ["wait", "signal", "append"]
        "#,
    );

    project
        .run_plan(json!([{"id": "a", "instruction": "go", "tools": ["all"]}]), &["--allow", "all"])
        .await
        .exits(0);

    assert_has(model.requests()[1].tool_results().remove(0), "seen");
    assert_eq!(project.read("log").unwrap(), "{\"n\":1}\n{\"n\":2}\n");
}

#[tokio::test]
async fn an_mcp_server_that_dies_at_start_fails_its_own_task_alone() {
    let model = script().otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    project.configure("[mcp.broken]\ncommand = ['sh', '-c', 'echo out of cheese >&2']");
    let tasks = json!([{"id": "a", "instruction": "a", "tools": ["broken"]}, {"id": "b", "instruction": "b"}]);

    let report = project.run_plan(tasks, &[]).await.exits(3).json();

    assert_has(task(&report, "a")["error"].clone(), "out of cheese");
    assert_eq!(task(&report, "b")["status"], "completed");
    project.taskloom(&["replay", "last"]).await.exits(3);
}
