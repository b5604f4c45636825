//! What is forbidden today is forbidden to a run that began earlier.

use std::fs;

use serde_json::json;
use taskloom_testkit::{MockModel, Reply, Script};

use crate::{
    harness::{Output, Process, Project, assert_has, executor, role, script},
    mcp_server::McpClient,
    server::{Server, plan},
};

const DENY: &str = "[files]\ndeny = ['hr/']";
const USERS_CONFIG: &str = "../user/.config/taskloom/config.toml";

/// A model that reads `hr/pay.txt`, and a plan for it.
async fn reader() -> (MockModel, Project) {
    let read = Reply::tool_call("read_file", json!({"path": "hr/pay.txt"}));
    let model =
        Script::new().on(executor("go").tool_results(0), read).otherwise("done").start().await;
    let project = Project::new(&model);
    project.write("hr/pay.txt", "SALARY");
    project.plan(json!([{"id": "t", "instruction": "go", "tools": ["read"]}]));
    (model, project)
}

fn spawn(project: &Project, model: &MockModel, line: &str) -> Process {
    let mut command = project.command(&Vec::from_iter(line.split_whitespace()));
    command.env_remove("TASKLOOM_CONFIG").env("TASKLOOM_MODEL", "executor");
    Process::spawn(command.env("TASKLOOM_BASE_URL", model.base_url()))
}

async fn taskloom(project: &Project, model: &MockModel, line: &str) -> Output {
    spawn(project, model, line).finish().await
}

fn times_told(model: &MockModel) -> usize {
    model.requests().iter().filter(|request| request.contains("SALARY")).count()
}

#[tokio::test]
async fn a_file_that_was_denied_since_is_not_sent_again() {
    for flags in ["", "--config ../config.toml"] {
        let (model, project) = reader().await;
        taskloom(&project, &model, &format!("run --plan ../plan.json --no-memory {flags}"))
            .await
            .exits(0);
        project.write(USERS_CONFIG, DENY);

        for rerun in ["rerun last", "rerun last --force t"] {
            let requests = model.requests().len();
            taskloom(&project, &model, rerun).await;
            assert!(model.requests().len() > requests, "{flags}: {rerun} reused the denied read");
            assert_eq!(times_told(&model), 1, "{flags}: {rerun}");
        }
    }
}

#[tokio::test]
async fn what_a_config_denied_stays_denied_when_it_is_moved_away() {
    for users_config in [None, Some("limits.max_steps = 9")] {
        let (model, project) = reader().await;
        project.configure(DENY);
        taskloom(&project, &model, "run --plan ../plan.json --no-memory --config ../config.toml")
            .await;
        fs::rename(project.outside("config.toml"), project.outside("moved.toml")).unwrap();
        users_config.map(|text| project.write(USERS_CONFIG, text));

        for _ in 0..2 {
            taskloom(&project, &model, "rerun last --force t").await;
        }
        assert_eq!(
            (model.matching(executor("go").tool_results(0)).len(), times_told(&model)),
            (3, 0)
        );
    }
}

#[tokio::test]
async fn a_watch_heeds_a_config_that_changes_under_it() {
    for (flags, file) in [("", USERS_CONFIG), ("--config ../config.toml", "../config.toml")] {
        let (model, project) = reader().await;
        taskloom(&project, &model, &format!("run --plan ../plan.json --no-memory {flags}"))
            .await
            .exits(0);
        let watch = spawn(&project, &model, &format!("rerun last --watch --force t {flags}"));
        model.wait_for_count(2, executor("go").tool_results(1)).await;

        project.write(file, DENY).write("hr/pay.txt", "SALARY, raised").write("notes.txt", "new");
        let requests = model.wait_for_count(3, executor("go").tool_results(1)).await;
        watch.kill().await;
        assert!(!requests[2].contains("SALARY"), "{flags}");
    }
}

/// Has a task make `call` and then wait for an approval, and denies what it read.
async fn pause_after(call: Reply) {
    let save = Reply::tool_call("write_file", json!({"path": "out", "content": "x"}));
    let model = script()
        .on(executor("go").tool_results(0), call)
        .on(executor("go").tool_results(1), save)
        .otherwise("done")
        .start()
        .await;
    let project = Project::new(&model);
    let tasks = json!([{"id": "t", "instruction": "go", "tools": ["read", "write", "shell"]}]);
    project.write("hr/pay.txt", "SALARY").run_plan(tasks, &["--allow", "shell"]).await.exits(4);
    project.configure("[files]\ndeny = ['other']").taskloom(&["resume", "last"]).await.exits(4);

    project.configure(DENY).taskloom(&["approve", "last"]).await.exits(0);
    let refusal = project.taskloom(&["resume", "last"]).await.exits(2);

    assert_has(refusal.stderr, "has read hr/pay.txt");
    project.taskloom(&["rerun", "last", "--allow", "write"]).await.exits(0);
    assert_eq!((times_told(&model), project.read("out").as_deref()), (1, Some("x")));
}

#[tokio::test]
async fn a_run_that_has_read_what_is_now_denied_is_rerun_and_not_resumed() {
    pause_after(Reply::tool_call("read_file", json!({"path": "hr/pay.txt"}))).await;
    pause_after(Reply::tool_call("search_files", json!({"pattern": "S.LARY"}))).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn so_is_one_whose_command_has_read_it() {
    pause_after(Reply::tool_call("run_command", json!({"command": "cat */*; true"}))).await;
}

#[tokio::test]
async fn a_follow_up_is_not_told_what_came_of_a_file_that_is_now_denied() {
    let model = script().otherwise("They earn a SALARY").start().await;
    let project = Project::new(&model);
    let read = json!({"tool": "read_file", "arguments": {"path": "hr/pay.txt"}});
    let think = || json!([{"id": "t", "instruction": "go"}]);
    project.write("hr/pay.txt", "SALARY");
    project.run_plan(json!([{"id": "r", "call": read}]), &[]).await.exits(0);
    project.run_plan(think(), &["--after", "last"]).await.exits(0);
    let second = project.taskloom(&["show", "last", "--json"]).await.json()["run_id"].clone();
    let second = second.as_str().unwrap();

    project.configure(DENY);
    let third = project.run_plan(think(), &["--after", second]).await.exits(0).json();
    project.taskloom(&["rerun", second, "--force", "t"]).await.exits(0);

    assert_has(third["warnings"][0].clone(), "hr/pay.txt");
    assert_eq!((model.requests().len(), times_told(&model)), (3, 1));
}

#[tokio::test]
async fn a_service_heeds_a_config_that_changes_under_it() {
    let (model, project) = reader().await;
    let server = Server::start(&project, &[]).await;
    let tasks = || json!([{"id": "t", "instruction": "go", "tools": ["read"]}]);
    server.until(&server.submit(tasks()).await, "completed").await;

    project.configure(DENY);
    server.submit(tasks()).await;

    let requests = model.wait_for_count(2, executor("go").tool_results(1)).await;
    assert!(requests[0].contains("SALARY") && requests[1].contains("off limits"));
    assert_eq!(times_told(&model), 1);
}

#[tokio::test]
async fn so_does_an_mcp_server() {
    let model = script().otherwise("done").start().await;
    let project = Project::new(&model);
    let mcp = McpClient::connect(project.write("hr/pay.txt", "SALARY")).await;
    let tasks = || plan(json!([{"id": "t", "instruction": "go", "attach": ["hr/pay.txt"]}]));
    mcp.call("run_plan", tasks()).await;

    project.configure(DENY);
    let result = mcp.call("run_plan", tasks()).await;

    assert_has(result.to_string(), "off limits");
    assert_eq!(times_told(&model), 1);
}

#[tokio::test]
async fn the_tools_of_a_config_end_with_it() {
    let (model, project) = reader().await;
    project.configure("[tools.stamp]\ncommand = ['sh', '-c', 'echo x >> stamps']\neffect = 'read'");
    project
        .run_plan(json!([{"id": "t", "call": {"tool": "stamp", "arguments": {}}}]), &[])
        .await
        .exits(0);
    fs::remove_file(project.outside("config.toml")).unwrap();

    let refused = taskloom(&project, &model, "rerun last --force t").await.exits(2);

    assert_has(refused.stderr, "stamp");
    assert_eq!(project.read("stamps").unwrap(), "x\n");
}

#[tokio::test]
async fn what_was_learned_from_a_file_is_not_told_once_that_is_denied() {
    let fact = json!({"facts": [{"text": "The director's pay is a SALARY of 9"}]});
    let model = Script::new()
        .once(role("summarizer"), Reply::json(fact))
        .on(role("summarizer"), Reply::json(json!({"facts": []})))
        .on(
            executor("go").tool_results(0),
            Reply::tool_call("read_file", json!({"path": "hr/pay.txt"})),
        )
        .on(
            executor("ask").tool_results(0),
            Reply::tool_call("recall", json!({"query": "director's pay"})),
        )
        .otherwise("The director's pay is settled")
        .start()
        .await;
    let project = Project::new(&model);
    project.write("hr/pay.txt", "9");
    let run = async |instruction: &str| {
        let plan = project
            .plan(json!([{"id": "t", "instruction": instruction, "tools": ["read", "memory"]}]));
        project.taskloom(&["run", "--plan", &plan]).await.exits(0);
    };
    run("go").await;
    run("ask for the director's pay").await;
    let told = times_told(&model);

    project.configure(DENY);
    project.taskloom(&["rerun", "last"]).await.exits(0);
    run("ask for the director's pay").await;

    assert_eq!((told, times_told(&model)), (3, 3));
}
