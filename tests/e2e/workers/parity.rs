//! Commands behave on workers as they do in one process.

use rustix::process::Signal;
use serde_json::{Value, json};
use taskloom_testkit::{Gate, MockModel, Reply, Script};

use super::{
    ALLOW,
    cluster::{Cluster, TOOLS},
    one_write, open_gate, writer,
};
use crate::{
    harness::{Project, assert_has, executor, role, script, task},
    server::{Server, answer, events},
};

/// A fan-out, two tasks that must overlap, a tool call, a failure that a replan mends, and one that
/// it does not.
fn eventful() -> Script {
    let list = json!({"type": "array", "items": {"type": "string"}});
    let plan = json!({"tasks": [
        {"id": "left", "instruction": "left"},
        {"id": "right", "instruction": "right"},
        {"id": "list", "instruction": "list", "depends_on": ["left", "right"],
         "output_schema": {"type": "object", "properties": {"files": list}, "required": ["files"]}},
        {"id": "each", "instruction": "read ${item}", "depends_on": ["list"],
         "for_each": "${list.files}", "tools": ["read"]},
        {"id": "shaky", "instruction": "break", "depends_on": ["each"]},
        {"id": "revived", "instruction": "follow", "depends_on": ["shaky"]},
        {"id": "doomed", "instruction": "break", "depends_on": ["revived"]},
        {"id": "skipped", "instruction": "follow", "depends_on": ["doomed"]},
    ]});
    let patch =
        json!({"tasks": [{"id": "shaky", "instruction": "mended", "depends_on": ["each"]}]});
    let (left, right) = (Gate::new(), Gate::new());
    script()
        .on(role("planner").contains("Task shaky failed"), Reply::json(patch))
        .on(role("planner").contains("Task doomed failed"), Reply::json(json!({"tasks": []})))
        .on(role("planner"), Reply::json(plan))
        .on(executor("left"), Reply::text("L").opening(&left).held_by(&right))
        .on(executor("right"), Reply::text("R").opening(&right).held_by(&left))
        .on(executor("list"), Reply::json(json!({"files": ["a.txt", "b.txt"]})))
        .on(executor("break"), Reply::error(400, "confidential complaint"))
        .on_fn(executor("read"), |request| match request.tool_results().pop() {
            Some(text) => Reply::text(text),
            None => {
                let path = request.prompt().rsplit(' ').next().map(str::to_owned);
                Reply::tool_call("read_file", json!({"path": path}))
            }
        })
        .otherwise(Reply::text("confidential result"))
}

/// A report without its id, its times and its server's address.
fn comparable(report: &Value, model: &MockModel) -> Value {
    let report = report.to_string().replace(&model.base_url(), "the server");
    let mut report: Value = serde_json::from_str(&report).unwrap();
    let strip = |part: &mut Value| {
        let varies = |key: &str| key == "run_id" || key.ends_with("_ms") || key == "warnings";
        part.as_object_mut().unwrap().retain(|key, _| !varies(key));
    };
    report["tasks"].as_array_mut().unwrap().iter_mut().for_each(strip);
    strip(&mut report);
    report
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_goal_gives_the_same_report_locally_and_on_two_workers() {
    let (local_model, model) = (eventful().start().await, eventful().start().await);
    let (local, cluster) = (Project::new(&local_model), Cluster::new(&model).await);
    for project in [local.configure(TOOLS), &cluster] {
        project.write("a.txt", "confidential apples").write("b.txt", "pears");
    }
    // With one slot each, `left` and `right` can only meet on different workers.
    let _workers = [(); 2].map(|()| cluster.worker(&["--concurrency", "1"]));

    let expected = local.run_goal("A confidential goal", &[]).await.exits(3).json();
    let report = cluster.run_goal("A confidential goal", &[]).await.exits(3).json();

    assert_eq!(comparable(&report, &model), comparable(&expected, &local_model));
    assert_eq!(task(&report, "revived")["status"], "completed");
    assert_eq!(task(&report, "skipped")["status"], "skipped");
    assert_eq!(model.requests().len(), local_model.requests().len());
    let history = cluster.history(&report).await;
    assert!(history.contains("revived") && !history.contains("confidential"), "{history}");

    let replayed = cluster.taskloom(&["replay", "last", "--json"]).await.exits(3).json();
    assert_eq!(replayed["answer"], report["answer"]);
    cluster.write("b.txt", "plums");
    let rerun = cluster.taskloom(&["rerun", "last", "--json"]).await.exits(3).json();
    let items: Vec<_> =
        rerun["tasks"].as_array().unwrap().iter().filter(|it| it["item_of"] == "each").collect();
    assert_eq!((&items[0]["reused"], &items[1]["reused"]), (&json!(true), &json!(false)));
    assert_has(items[1]["output"].clone(), "plums");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_run_outlives_its_client_and_can_be_followed_again() {
    let answer = Gate::new();
    let model = writer(&answer).start().await;
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(ALLOW);
    let client = cluster.spawn_plan(one_write(), ALLOW);
    model.wait_for(executor("write").tool_results(1)).await;

    client.kill().await;

    assert_eq!(cluster.taskloom(&["runs", "--json"]).await.json()[0]["status"], "running");
    assert_eq!(cluster.report_when(|_| true).await["status"], "running");
    let changed = cluster.taskloom(&["resume", "last", "--max-tokens", "99999"]).await.exits(2);
    assert_has(changed.stderr, "under way on workers");
    let follower = cluster.spawn(&["resume", "last", "--json"]);
    answer.open();
    assert_eq!(follower.finish().await.exits(0).json()["answer"], "merged");
    assert_eq!(model.matching(role("executor")).len(), 3);
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn ctrl_c_interrupts_and_cancel_cancels() {
    let model = writer(&Gate::new()).start().await;
    let cluster = Cluster::new(&model).await;
    // The one slot is free again only if the stop has reached the job.
    let _worker = cluster.worker(&["--allow", "ledger", "--concurrency", "1"]);
    let client = cluster.spawn_plan(one_write(), ALLOW);
    model.wait_for(executor("write").tool_results(1)).await;

    client.signal(Signal::INT);
    assert_eq!(client.finish().await.exits(130).json()["status"], "interrupted");
    let client = cluster.spawn(&["resume", "last", "--json"]);
    model.wait_for_count(2, executor("write").tool_results(1)).await;
    cluster.taskloom(&["cancel", "last"]).await.exits(0);

    let report = client.finish().await.exits(130).json();
    assert_eq!([&report["status"], &task(&report, "b")["status"]], ["cancelled"; 2]);
    assert_eq!(cluster.read("appended").unwrap(), "once\n");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn an_approval_reaches_a_run_that_is_still_at_work() {
    let written = Gate::new();
    let model = script()
        .on(executor("write").tool_results(0), Reply::tool_call("append", json!({})))
        .on(executor("write"), Reply::text("written").opening(&written))
        .otherwise(Reply::text("slow").held_by(&written))
        .start()
        .await;
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(&[]);
    let mut tasks = one_write();
    tasks[1] = json!({"id": "b", "instruction": "linger"});
    let client = cluster.spawn_plan(tasks, &[]);
    cluster.report_when(|report| report["approvals"][0].is_object()).await;

    cluster.taskloom(&["approve", "last"]).await.exits(0);

    client.finish().await.exits(0);
    assert_eq!(cluster.read("appended").unwrap(), "once\n");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_run_that_no_worker_picks_up_says_so_and_waits() {
    let model = writer(&open_gate()).start().await;
    let cluster = Cluster::new(&model).await;
    let client = cluster.spawn_plan(one_write(), ALLOW);

    cluster.report_when(|report| report["warnings"][0].is_string()).await;
    let _worker = cluster.worker(ALLOW);

    assert_has(client.finish().await.exits(0).stderr, "no worker has picked up this run");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_programs_approver_is_heard_after_the_workers_have_paused() {
    struct Slow(Gate);
    #[taskloom::async_trait]
    impl taskloom::Approver for Slow {
        async fn decide(&self, _: &taskloom::Approval) -> Option<taskloom::Decision> {
            self.0.opened().await;
            Some(taskloom::Decision::Approve)
        }
    }
    let (model, decide) = (writer(&open_gate()).start().await, Gate::new());
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(&[]);
    let config = taskloom::Config::load(cluster.outside("config.toml")).unwrap();
    let builder = taskloom::Engine::builder(config.home(cluster.home()));
    let engine =
        taskloom::temporal::enable(builder).approver(Slow(decide.clone())).build().unwrap();
    let plan = serde_json::from_value(json!({"goal": "Write", "tasks": one_write()})).unwrap();
    let options = taskloom::RunOptions::default().workdir(cluster.workdir()).memory(false);
    let run = engine.start(taskloom::RunRequest::plan(plan).options(options)).await.unwrap();

    cluster.report_when(|report| report["status"] == "paused").await;
    decide.open();

    assert_eq!(run.report().await.unwrap().status, taskloom::RunStatus::Completed);
    assert_eq!(cluster.read("appended").unwrap(), "once\n");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_service_hands_its_runs_to_workers_and_may_die_meanwhile() {
    let written = Gate::new();
    let model = writer(&written).start().await;
    let cluster = Cluster::new(&model).await;
    let (_worker, server) = (cluster.worker(&[]), Server::start(&cluster, &[]).await);
    let run = server.submit(one_write()).await;

    let paused = server.until(&run, "paused").await;
    let path =
        format!("/v1/runs/{run}/approvals/{}", paused["approvals"][0]["id"].as_str().unwrap());
    answer(server.post(&path, &json!({"decision": "approve"})), 200).await;
    model.wait_for(executor("write").tool_results(1)).await;
    server.process.kill().await;
    written.open();
    cluster.report_when(|report| report["status"] == "completed").await;

    let server = Server::start(&cluster, &[]).await;
    let told = events(&server.follow(&run, None).await.text().await.unwrap());
    assert_eq!(told.last().unwrap().1["status"], "completed");
    assert_eq!(cluster.read("appended").unwrap(), "once\n");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_service_takes_an_answer_for_a_paused_run_that_its_follower_still_holds() {
    let model = writer(&open_gate()).start().await;
    let cluster = Cluster::new(&model).await;
    let (server, follower) =
        (Server::start(&cluster, &[]).await, cluster.spawn_plan(one_write(), &[]));
    // This warning comes after the hand-over, and with no worker the run cannot yet have paused.
    cluster.report_when(|report| report["warnings"][0].is_string()).await;
    follower.signal(Signal::STOP);
    let _worker = cluster.worker(&[]);
    let paused = cluster.report_when(|report| report["status"] == "paused").await;
    let [run, id] =
        [&paused["run_id"], &paused["approvals"][0]["id"]].map(|id| id.as_str().unwrap());

    let approve =
        server.post(&format!("/v1/runs/{run}/approvals/{id}"), &json!({"decision": "approve"}));
    tokio::join!(answer(approve, 200), async {
        cluster.report_when(|report| report["approvals"][0].is_null()).await;
        // The service gives no sign of having found the run held.
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        follower.signal(Signal::CONT);
    });

    assert_eq!(follower.finish().await.exits(0).json()["status"], "completed");
    assert_eq!(cluster.read("appended").unwrap(), "once\n");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_table_is_read_corrected_and_saved_again_on_workers() {
    let readings =
        script().table("Ohio", json!({"law": "Ohio"})).table("Utah", json!({"law": "Utah"}));
    let model = readings.start().await;
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(&["--allow", "write"]);
    cluster.write("a.md", "The law of Ohio").write("b.md", "The law of Utah");
    let table = json!({"files": "*.md", "columns": [{"name": "law"}], "save": "t.csv"});

    cluster.run_plan(json!([{"id": "t", "table": table}]), &["--allow", "write"]).await.exits(0);
    cluster.taskloom(&["correct", "last", "t", "a.md", "law", "Iowa"]).await.exits(0);
    cluster.taskloom(&["rerun", "last"]).await.exits(0);

    assert_has(cluster.read("t.csv").unwrap(), "a.md,Iowa\r\nb.md,Utah");
    assert_eq!(model.matching(role("executor")).len(), 2);
}
