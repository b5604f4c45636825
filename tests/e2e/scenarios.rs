//! One table of scenarios, which the local runner and the workers must both pass.

use std::ops::Deref;

use parking_lot::Mutex;
use serde_json::json;
use taskloom::{
    Approval, Approver, Config, Decision, Engine, Plan, Review, RunOptions, RunRequest, RunStatus,
    async_trait,
};
use taskloom_testkit::{Gate, MockModel, Reply};

use crate::harness::{Process, Project, assert_has, executor, role, script, task};

#[derive(Clone, Copy)]
enum Runner {
    Local,
    #[cfg(all(feature = "postgres", feature = "temporal"))]
    Workers,
}

/// A project whose runs go to one kind of runner.
struct Host {
    project: Box<dyn Deref<Target = Project>>,
    _worker: Option<Process>,
}

impl Runner {
    async fn host(self, model: &MockModel) -> Host {
        match self {
            Self::Local => Host { project: Box::new(Box::new(Project::new(model))), _worker: None },
            #[cfg(all(feature = "postgres", feature = "temporal"))]
            Self::Workers => {
                let cluster = crate::workers::cluster::Cluster::new(model).await;
                Host { _worker: Some(cluster.worker(&[])), project: Box::new(cluster) }
            }
        }
    }
}

impl Deref for Host {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

macro_rules! on_both_runners {
    ($($scenario:ident,)*) => {$(
        mod $scenario {
            #[tokio::test]
            async fn locally() {
                super::$scenario(super::Runner::Local).await;
            }

            #[cfg(all(feature = "postgres", feature = "temporal"))]
            #[tokio::test]
            #[ignore = "needs .ci/with-services.sh"]
            async fn on_workers() {
                super::$scenario(super::Runner::Workers).await;
            }
        }
    )*};
}

on_both_runners! {
    a_review_can_have_the_plan_revised,
    a_rejected_plan_runs_nothing,
    a_replan_does_not_wait_for_running_tasks,
    a_failure_skips_only_its_dependants,
    a_run_pauses_for_approval_after_doing_all_else,
    a_fan_out_stops_at_its_budget_and_is_resumed,
    sub_plans_share_one_slot_are_mended_inside_and_are_reused,
    fifty_items_ask_once_and_a_rerun_remembers_the_answer,
    the_planner_waits_for_its_answer,
}

/// Gives these reviews, last first.
struct Reviewer(Mutex<Vec<Review>>);

#[async_trait]
impl Approver for Reviewer {
    async fn decide(&self, _: &Approval) -> Option<Decision> {
        None
    }

    async fn review(&self, _: &Plan) -> Review {
        self.0.lock().pop().unwrap()
    }
}

async fn run_reviewed(runner: Runner, reviews: Vec<Review>) -> (taskloom::Report, MockModel) {
    let plan = |word: &str| Reply::json(json!({"tasks": [{"id": "a", "instruction": word}]}));
    let model = script()
        .on(role("planner").contains("be polite"), plan("second"))
        .on(role("planner"), plan("first"))
        .on(executor("second"), Reply::text("revised"))
        .start()
        .await;
    let host = runner.host(&model).await;
    let config = Config::load(host.outside("config.toml")).unwrap().home(host.home());
    let builder = Engine::builder(config).approver(Reviewer(reviews.into()));
    #[cfg(feature = "temporal")]
    let builder = taskloom::temporal::enable(builder);
    let options = RunOptions::default().workdir(host.workdir()).memory(false).review(true);
    let request = RunRequest::goal("Greet").options(options);
    (builder.build().unwrap().run(request).await.unwrap(), model)
}

async fn a_review_can_have_the_plan_revised(runner: Runner) {
    let reviews = vec![Review::Accept, Review::Revise("be polite".into())];

    let (report, model) = run_reviewed(runner, reviews).await;

    assert_eq!(report.answer.as_deref(), Some("revised"));
    assert_eq!(model.requests().len(), 3);
}

async fn a_rejected_plan_runs_nothing(runner: Runner) {
    let (report, model) = run_reviewed(runner, vec![Review::Reject]).await;

    assert_eq!((report.status, model.requests().len()), (RunStatus::Failed, 1));
    assert_has(report.error.unwrap(), "rejected in review");
}

async fn a_replan_does_not_wait_for_running_tasks(runner: Runner) {
    let mended = Gate::new();
    let patch = json!({"tasks": [{"id": "shaky", "instruction": "mended"}]});
    let model = script()
        .on(role("planner"), Reply::json(patch))
        .on(executor("break"), Reply::text("FAILED: no"))
        .on(executor("mended"), Reply::text("fine").opening(&mended))
        .on(executor("linger"), Reply::text("late").held_by(&mended))
        .start()
        .await;
    let tasks =
        json!([{"id": "slow", "instruction": "linger"}, {"id": "shaky", "instruction": "break"}]);

    let report = runner.host(&model).await.run_plan(tasks, &["--replan"]).await.exits(0).json();

    assert_eq!(task(&report, "shaky")["output"], "fine");
}

async fn a_failure_skips_only_its_dependants(runner: Runner) {
    let script = script().on(executor("break"), Reply::text("FAILED: no"));
    let model = script.otherwise(Reply::text("fine")).start().await;
    let tasks = json!([
        {"id": "a", "instruction": "break"},
        {"id": "b", "instruction": "go", "depends_on": ["a"]},
        {"id": "c", "instruction": "go"},
    ]);

    let report = runner.host(&model).await.run_plan(tasks, &[]).await.exits(3).json();

    let statuses = ["a", "b", "c"].map(|id| &task(&report, id)["status"]);
    assert_eq!(statuses, ["failed", "skipped", "completed"]);
}

async fn a_run_pauses_for_approval_after_doing_all_else(runner: Runner) {
    let model = script().otherwise(Reply::text("fine")).start().await;
    let host = runner.host(&model).await;
    let tasks = json!([
        {"id": "a", "call": {"tool": "write_file", "arguments": {"path": "f", "content": "x"}}},
        {"id": "b", "instruction": "go"},
    ]);

    let paused = host.run_plan(tasks, &[]).await.exits(4).json();
    assert_eq!((&task(&paused, "b")["status"], host.read("f")), (&json!("completed"), None));

    host.taskloom(&["approve", "last"]).await.exits(0);
    host.taskloom(&["resume", "last"]).await.exits(0);
    assert_eq!(host.read("f").unwrap(), "x");
}

async fn a_fan_out_stops_at_its_budget_and_is_resumed(runner: Runner) {
    let script = script().on(executor("list"), Reply::json(json!(Vec::from_iter(0..40))));
    let model = script.otherwise(Reply::text("word ".repeat(300))).start().await;
    let host = runner.host(&model).await;
    let tasks = json!([
        {"id": "list", "instruction": "list"},
        {"id": "each", "instruction": "do ${item}", "depends_on": ["list"], "for_each": "${list}"},
    ]);

    let partial = host.run_plan(tasks, &["--max-tokens", "12000"]).await.exits(3).json();
    let used = ["input_tokens", "output_tokens"].map(|it| partial["usage"][it].as_u64().unwrap());
    assert!(used[0] + used[1] <= 12_000, "{used:?}");

    let resume = ["resume", "last", "--max-tokens", "900000", "--json"];
    let report = host.taskloom(&resume).await.exits(0).json();
    assert_eq!(task(&report, "each")["output"].as_array().unwrap().len(), 40);
}

async fn sub_plans_share_one_slot_are_mended_inside_and_are_reused(runner: Runner) {
    let inner = |second: &str| json!({"id": "b", "instruction": second, "depends_on": ["a"]});
    let model = script()
        .on(
            role("planner").contains("Task b failed"),
            Reply::json(json!({"tasks": [inner("mended")]})),
        )
        .on(
            role("planner").contains("Study south"),
            Reply::json(json!({"tasks": [{"id": "a", "instruction": "look"}, inner("break")]})),
        )
        .on(role("planner"), Reply::json(json!({"tasks": [{"id": "a", "instruction": "look"}]})))
        .on(executor("list"), Reply::json(json!(["north", "south"])))
        .on(executor("break"), Reply::text("FAILED: no"))
        .on(role("executor").contains("Study"), Reply::json(json!({"sites": 2})))
        .otherwise(Reply::text("seen"))
        .start()
        .await;
    let host = runner.host(&model).await;
    let schema = json!({"type": "object", "required": ["sites"]});
    let tasks = json!([
        {"id": "list", "instruction": "list"},
        {"id": "each", "depends_on": ["list"], "for_each": "${list}", "subplan": true, "instruction": "Study ${item}", "output_schema": schema},
    ]);

    let report = host.run_plan(tasks, &["--concurrency", "1"]).await.exits(0).json();

    assert_eq!(task(&report, "each")["output"], json!([{"sites": 2}, {"sites": 2}]));
    let mended = task(&report, "each.1.b");
    assert_eq!((&mended["status"], &mended["parent"]), (&json!("completed"), &json!("each.1")));
    assert_has(mended["failed_attempts"][0].clone(), "no");
    assert_eq!(model.peak_in_flight(), 1);
    host.taskloom(&["replay", "last"]).await.exits(0);
    let asked = model.requests().len();
    host.taskloom(&["rerun", "last"]).await.exits(0);
    assert_eq!(model.requests().len(), asked);
}

async fn fifty_items_ask_once_and_a_rerun_remembers_the_answer(runner: Runner) {
    let question = json!({"question": "Which currency?", "options": ["EUR", "USD"]});
    let model = script()
        .on(executor("list"), Reply::json(json!(Vec::from_iter(0..50))))
        .on(executor("price").tool_results(0), Reply::tool_call("ask_user", question))
        .on_fn(executor("price"), |request| Reply::text(request.tool_results().concat()))
        .otherwise(Reply::text("fine"))
        .start()
        .await;
    let host = runner.host(&model).await;
    let tasks = json!([
        {"id": "list", "instruction": "list"},
        {"id": "each", "depends_on": ["list"], "for_each": "${list}", "instruction": "price ${item}", "tools": ["ask"]},
        {"id": "other", "instruction": "go"},
    ]);

    let paused = host.run_plan(tasks, &["--tools", "ask"]).await.exits(4).json();
    assert_eq!(
        (paused["questions"].as_array().unwrap().len(), &task(&paused, "other")["status"]),
        (1, &json!("completed"))
    );
    assert_eq!(paused["questions"][0]["options"], json!(["EUR", "USD"]));
    host.taskloom(&["answer", "last", "EUR"]).await.exits(0);
    let report = host.taskloom(&["resume", "last", "--json"]).await.exits(0).json();
    assert_has(task(&report, "each.49")["output"].clone(), "EUR");

    host.taskloom(&["replay", "last"]).await.exits(0);
    let rerun = host.taskloom(&["rerun", "last", "--json"]).await.exits(0).json();
    assert_has(task(&rerun, "each.0")["output"].clone(), "EUR");
    host.taskloom(&["rerun", "last", "--force", "each"]).await.exits(4);
}

async fn the_planner_waits_for_its_answer(runner: Runner) {
    let model = script()
        .on(
            role("planner").tool_results(0),
            Reply::tool_call("ask_user", json!({"question": "Which year?"})),
        )
        .on(
            role("planner").contains("2031"),
            Reply::json(json!({"tasks": [{"id": "a", "instruction": "go"}]})),
        )
        .on(executor("go"), Reply::text("fine"))
        .start()
        .await;
    let host = runner.host(&model).await;
    host.run_goal("Sales", &["--tools", "ask"]).await.exits(4);
    host.taskloom(&["answer", "last", "2031"]).await.exits(0);
    assert_eq!(
        host.taskloom(&["resume", "last", "--json"]).await.exits(0).json()["answer"],
        "fine"
    );
    assert_eq!(model.matching(role("planner")).len(), 2);
}
