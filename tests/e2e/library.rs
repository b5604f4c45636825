//! The engine inside a caller's own program.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;
use serde_json::json;
use taskloom::{
    Approval, Approver, Config, Decision, Effect, Engine, EngineBuilder, ErrorKind, EventKind,
    Group, Model, Plan, Rerun, Review, RunOptions, RunRequest, RunStatus, async_trait,
    model::{ModelError, ModelProfile, ModelReply, ModelRequest, Turn},
    schemars::{self, JsonSchema, schema_for},
    tool,
};
use taskloom_testkit::{Gate, Reply, Script, when};

use crate::harness::{Project, assert_has, eventually, role, script};

fn builder(project: &Project) -> EngineBuilder {
    Engine::builder(Config::load(project.outside("config.toml")).unwrap().home(project.home()))
}

fn options(project: &Project) -> RunOptions {
    RunOptions::default().workdir(project.workdir()).memory(false)
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Order {
    id: u32,
}

/// Gives the same decision every time, and the reviews in turn.
struct Person {
    decision: Decision,
    reviews: Mutex<Vec<Review>>,
    asked: Arc<Mutex<Vec<String>>>,
}

#[async_trait]
impl Approver for Person {
    async fn decide(&self, approval: &Approval) -> Option<Decision> {
        self.asked.lock().unwrap().push(approval.preview.clone());
        Some(self.decision.clone())
    }

    async fn review(&self, _: &Plan) -> Review {
        self.reviews.lock().unwrap().remove(0)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_uses_a_function_after_approval_and_gives_a_typed_answer() {
    let model = Script::from_fn(|request| match request.tool_results().len() {
        0 => Reply::tool_call("ship", json!({"id": 0})),
        1 => Reply::tool_call("ship", json!({"id": "7"})),
        _ => Reply::text("Shipped {\"id\": 7}"),
    })
    .start()
    .await;
    let (project, asked) = (Project::new(&model), Arc::default());
    let ship = tool("ship", "Ship an order.", Effect::Write, |Order { id }| async move {
        assert_ne!(id, 0, "there is no order zero");
        Ok(format!("order {id} shipped"))
    });
    let person =
        Person { decision: Decision::Always, reviews: Mutex::default(), asked: Arc::clone(&asked) };
    let engine = builder(&project)
        .group(Group::new("orders", "Orders").tool(ship))
        .approver(person)
        .build()
        .unwrap();

    let request = RunRequest::agent("Ship it")
        .options(options(&project).tools(["orders"]))
        .answer_schema(schema_for!(Order));
    let report = tokio::spawn(async move { engine.run(request).await }).await.unwrap().unwrap();

    assert_eq!(report.answer_as::<Order>().unwrap(), Order { id: 7 });
    assert_eq!(asked.lock().unwrap().len(), 1);
    let results = model.requests()[2].tool_results();
    assert_has(&*results[0], "there is no order zero");
    assert_eq!(results[1], "order 7 shipped");
}

#[tokio::test]
async fn a_review_can_ask_for_a_change_and_then_edit_the_plan() {
    let plan = |instruction: &str| json!({"tasks": [{"id": "a", "instruction": instruction}]});
    let model = script()
        .on(role("planner"), Reply::json(plan("planned")))
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let project = Project::new(&model);
    let edited = taskloom::plan::from_text(&plan("edited").to_string()).unwrap();
    let reviews = Mutex::new(vec![Review::Revise("be quicker".into()), Review::Replace(edited)]);
    let engine = builder(&project)
        .approver(Person { decision: Decision::Approve, reviews, asked: Arc::default() })
        .build()
        .unwrap();

    let report = engine
        .run(RunRequest::goal("Do it").options(options(&project).review(true)))
        .await
        .unwrap();

    assert_has(model.requests()[1].last_message(), "be quicker");
    assert_eq!((report.tasks[0].instruction.as_str(), report.usage.model_calls), ("edited", 3));
    let export = engine.runs().export(&report.run_id).await.unwrap();
    assert_eq!(taskloom_testkit::replay(&export).await, report);
    let unattended = builder(&project).build().unwrap();
    let rerun = unattended.rerun(Rerun::of(report.run_id)).await.unwrap().report().await.unwrap();
    assert!(rerun.tasks[0].reused);
}

#[tokio::test]
async fn a_typed_answer_holds_for_a_plan_that_arrives_slowly() {
    let rest = Gate::new();
    let begun = r#"{"tasks": [{"id": "a", "instruction": "Find it"}"#;
    let model = Script::new()
        .on(role("planner"), Reply::text(begun).then_after(&rest, "]}"))
        .on(role("executor"), Reply::text("Order {\"id\": 7}").opening(&rest))
        .start()
        .await;
    let project = Project::new(&model);
    let request = RunRequest::goal("Do it").options(options(&project));
    let engine = builder(&project).build().unwrap();
    let run = engine.start(request.answer_schema(schema_for!(Order))).await.unwrap();

    model.wait_for(role("planner")).await;
    // A task that starts early opens the gate itself. Nothing can signal that none has.
    let _ = tokio::time::timeout(Duration::from_millis(300), rest.opened()).await;
    rest.open();

    assert_eq!(run.report().await.unwrap().answer_as::<Order>().unwrap(), Order { id: 7 });
}

#[tokio::test]
async fn a_panic_of_the_approver_pauses_the_run() {
    struct Broken;
    #[async_trait]
    impl Approver for Broken {
        async fn decide(&self, _: &Approval) -> Option<Decision> {
            panic!("no policy")
        }
    }
    let write = Reply::tool_call("write_file", json!({"path": "a", "content": ""}));
    let model = Script::new().otherwise(write).start().await;
    let (project, approver) = (Project::new(&model), Arc::new(Broken) as Arc<dyn Approver>);
    let engine = builder(&project).approver(approver).build().unwrap();

    let report = engine.run(RunRequest::agent("Write").options(options(&project))).await.unwrap();

    assert_eq!((report.status, report.approvals.len()), (RunStatus::Paused, 1));
    assert_has(&*report.warnings[0], "the approver panicked");
}

#[tokio::test]
async fn a_run_is_cancelled_by_its_whole_id_and_has_stopped_by_then() {
    let model = Script::new().otherwise(Reply::text("late").held_by(&Gate::new())).start().await;
    let project = Project::new(&model);
    let engine = builder(&project).build().unwrap();
    let run = engine.start(RunRequest::agent("Wait").options(options(&project))).await.unwrap();

    let by_prefix = engine.runs().cancel(&run.id().as_str()[..4].into()).await;
    engine.runs().cancel(run.id()).await.unwrap();

    assert_eq!(by_prefix.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(engine.runs().status(run.id()).await.unwrap(), RunStatus::Cancelled);
}

#[tokio::test]
async fn of_two_starts_with_one_key_the_later_is_a_conflict() {
    let project = Project::at("unused");
    let engine =
        Engine::builder(Config::default().home(project.home())).model(Counter).build().unwrap();
    let request = RunRequest::agent("Hello").options(options(&project)).key("once");

    let (first, second) = tokio::join!(engine.run(request.clone()), engine.run(request));

    let errors = Vec::from_iter([first, second].into_iter().filter_map(Result::err));
    assert_eq!(Vec::from_iter(errors.iter().map(|error| error.kind())), [ErrorKind::Conflict]);
}

#[tokio::test]
async fn overlapping_calls_of_one_tool_can_be_told_apart_in_the_events() {
    let sum = |expression| json!({"expression": expression});
    let calls = Reply::tool_call("calculator", sum("1 +")).and_call("calculator", sum("1 + 1"));
    let model = Script::new().once(role("executor"), calls).otherwise("2").start().await;
    let project = Project::new(&model);
    let engine = builder(&project).build().unwrap();
    let mut run = engine.start(RunRequest::agent("Add").options(options(&project))).await.unwrap();

    let (mut begun, mut ended) = (HashMap::new(), HashMap::new());
    while let Some(event) = run.next_event().await {
        match event.kind {
            EventKind::ToolStarted { call, arguments, .. } => drop(begun.insert(call, arguments)),
            EventKind::ToolFinished { call, ok, .. } => {
                drop(ended.insert(ok, begun[&call].clone()))
            }
            _ => {}
        }
    }

    assert_eq!(
        [&ended[&false], &ended[&true]],
        [&sum("1 +").to_string(), &sum("1 + 1").to_string()]
    );
}

/// Counts the messages that it is sent.
struct Counter;

#[async_trait]
impl Model for Counter {
    fn profile(&self) -> ModelProfile {
        ModelProfile::new("counter", 8000)
    }

    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        Ok(ModelReply::new(Turn::new(request.messages.len().to_string(), Vec::new())))
    }
}

#[tokio::test]
async fn a_model_of_ones_own_holds_a_conversation() {
    let project = Project::at("unused");
    let engine =
        Engine::builder(Config::default().home(project.home())).model(Counter).build().unwrap();

    let first = engine.run(RunRequest::agent("Hello").options(options(&project))).await.unwrap();
    let second = engine
        .run(RunRequest::agent("Again").after(first.run_id).options(options(&project)))
        .await
        .unwrap();

    assert_eq!((first.answer.unwrap(), second.answer.unwrap()), ("1".into(), "3".into()));
    assert!(second.usage.estimated);
}

#[tokio::test]
async fn a_handle_streams_the_answer_and_dropping_it_interrupts_the_run() {
    let rest = Gate::new();
    let model = Script::new().otherwise(Reply::text("Hel").then_after(&rest, "lo")).start().await;
    let project = Project::new(&model);
    let engine = builder(&project).build().unwrap();
    let mut handle =
        engine.start(RunRequest::agent("Greet").options(options(&project))).await.unwrap();
    let id = handle.id().clone();

    while handle.next().await.unwrap().kind != (EventKind::AnswerDelta { text: "Hel".into() }) {}
    drop(handle);
    eventually(async || {
        (engine.runs().report(&id).await.unwrap().status == RunStatus::Interrupted).then_some(())
    })
    .await;

    rest.open();
    engine.resume(&id, RunOptions::default()).await.unwrap().detach();
    let stored: Vec<_> = engine.runs().events(&id, 0).try_collect().await.unwrap();
    assert_eq!(
        stored.last().unwrap().1.kind,
        EventKind::RunFinished { status: RunStatus::Completed, error: None }
    );
    assert_eq!(engine.runs().report(&id).await.unwrap().answer.unwrap(), "Hello");
}

#[tokio::test]
async fn every_run_is_told_of_a_tool_that_the_server_refused_earlier() {
    let refusal = Reply::error(400, "Invalid schema for function 'calculator'");
    let model = Script::new().on(when().offers("calculator"), refusal).otherwise("4").start().await;
    let project = Project::new(&model);
    let engine = builder(&project).build().unwrap();

    for _ in 0..2 {
        let report = engine.run(RunRequest::agent("Add").options(options(&project))).await.unwrap();
        assert_has(report.warnings.concat(), "`calculator` is no longer offered");
    }
    assert_eq!(model.matching(when().offers("calculator")).len(), 1);
}
