//! An answer that reports on data has the figures that files and tools gave.

use serde_json::{Value, json};
use taskloom_testkit::{Reply, Script};

use super::{WRITE, assert_doubt, call};
use crate::harness::{Project, assert_has, role, script, task};

const SENT_BACK: &str = "Nothing that you were given has the figure";

#[tokio::test]
async fn an_answer_that_contradicts_the_sql_goes_back_once_and_is_then_doubted() {
    let sum = call("sum", "query_table", json!({"sql": "SELECT sum(n) FROM 't.csv'"}), &[]);
    let tasks = json!([sum, {"id": "other", "instruction": "go"}]);
    for (second, code) in [("It is 12,000.", 0), ("It is 21,000.", 3)] {
        let script = Script::new()
            .on(role("aggregator").last_user("has the figure 21,000"), second)
            .on(role("aggregator"), "It is 21,000.");
        let model = script.otherwise("gone").start().await;
        let project = Project::new(&model);
        project.write("t.csv", "item,n\nx,10000\ny,2000\n");

        let report = project.run_plan(tasks.clone(), &[]).await.exits(code).json();

        assert_has(report["answer"].clone(), second);
        if code != 0 {
            assert_doubt(&report, "unfounded", "21,000");
        }
        assert_eq!(model.matching(role("aggregator")).len(), 2);
        assert_has(project.taskloom(&["replay", "last"]).await.stderr, "The replay matches");
    }
}

/// The report of an agent that makes these calls, and then sticks to its answer.
async fn insisting(instruction: &str, calls: &[(&str, Value)], answer: &str) -> Value {
    let mut script = Script::new();
    for (turn, (tool, arguments)) in calls.iter().enumerate() {
        let call = Reply::tool_call(*tool, arguments.clone());
        script = script.on(role("executor").tool_results(turn), call);
    }
    let model = script.otherwise(answer).start().await;
    let project = Project::new(&model);
    project.write("notes.txt", "Rent: 1,250.40 a month. Deposit: 3,000.");
    project.write("lease.txt", "The lease starts on 14 March 2023, and runs for two years.");
    let tools = ["read", "math", "write"];
    let tasks = json!([{"id": "a", "instruction": instruction, "tools": tools}]);

    let report = project.run_plan(tasks, WRITE).await.json();

    let sent_back = model.matching(role("executor").last_user(SENT_BACK)).len();
    assert_eq!(sent_back, usize::from(report["status"] == "partial"), "{answer}: {report}");
    report
}

fn read() -> (&'static str, Value) {
    ("read_file", json!({"path": "notes.txt"}))
}

fn calculate(expression: &str) -> (&'static str, Value) {
    ("calculator", json!({"expression": expression}))
}

#[tokio::test]
async fn restated_figures_general_knowledge_and_drafts_pass() {
    for (instruction, calls, answer) in [
        ("What is the rent?", vec![read()], "About 1,250 a month, or 1.250,40 exactly."),
        ("What is a year's rent?", vec![read(), calculate("1250.40 * 12")], "15,004.80, so 15k."),
        ("What is a year's rent?", vec![read()], "It is 1,250.40 a month, so 15,004.80."),
        ("How high is Everest?", vec![], "It is 8,849 m high."),
        ("Draft an offer below the rent", vec![read()], "We offer 1,175."),
        ("How do I list it?", vec![read()], "Run `head -c 4096 notes.txt`."),
    ] {
        assert_eq!(insisting(instruction, &calls, answer).await["status"], "completed", "{answer}");
    }
}

#[tokio::test]
async fn a_date_needs_a_source_or_a_period_that_leads_to_it() {
    let read = [("read_file", json!({"path": "lease.txt"}))];
    let ending = async |answer| insisting("When does the lease end?", &read, answer).await;
    assert_eq!(ending("On March 13, 2025.").await["status"], "completed");
    assert_doubt(&ending("On May 14, 2025.").await, "unfounded", "May 14, 2025");
}

#[tokio::test]
async fn a_figure_has_no_source_in_what_the_model_itself_wrote() {
    let note = ("write_file", json!({"path": "mine.log", "content": "777"}));
    for calls in [
        vec![read()],
        vec![calculate("777")],
        vec![read(), calculate("700 + 77")],
        vec![read(), note, ("read_file", json!({"path": "mine.log"}))],
    ] {
        assert_doubt(
            &insisting("What is the rent?", &calls, "It is 777.").await,
            "unfounded",
            "777",
        );
    }
}

#[tokio::test]
async fn the_figures_of_a_saved_report_are_checked_too() {
    let save = ("write_file", json!({"path": "rent.md", "content": "The rent is 1,520.40."}));

    let report = insisting("Report the rent", &[read(), save], "It is in rent.md.").await;

    assert_doubt(&report, "unfounded", "1,520.40 in rent.md");
}

#[tokio::test]
async fn a_doubt_travels_through_sql_and_dependants_into_the_report() {
    let model = Script::new()
        .on(role("aggregator"), "merged")
        .on(role("executor").contains("Rent: "), "It is 777.")
        .otherwise("noted")
        .start()
        .await;
    let project = Project::new(&model);
    project.write("a.txt", "Rent: 1,250");
    let tasks = json!([
        call("files", "list_files", json!({}), &[]),
        {"id": "each", "depends_on": ["files"], "for_each": "${files}", "attach": ["${item}"], "instruction": "What is the rent?"},
        call("sql", "query_table", json!({"sql": "SELECT _error FROM each"}), &["each"]),
    ]);

    let report = project.run_plan(tasks, &[]).await.exits(3).json();

    let message = "No file or tool gave the figure 777.";
    let doubt = json!({"task": "each", "item": "a.txt", "kind": "unfounded", "message": message});
    assert_eq!(report["doubts"], json!([doubt]));
    assert_has(task(&report, "sql")["output"].clone(), message);
    assert!(model.matching(role("aggregator"))[0].contains(message));
    assert_has(report["answer"].clone(), message);
    assert_has(project.taskloom(&["show", "last"]).await.stdout, message);
}

#[tokio::test]
async fn a_querys_figure_keeps_its_sign_its_unit_and_its_share() {
    let query = Reply::tool_call("query_table", json!({"sql": "SELECT * FROM 't.csv'"}));
    for (answer, code) in [
        ("South lost 4,350, and North made 50.6 thousand.", 0),
        ("South made a profit of 4,350.", 3),
        ("North made 50.6 million.", 3),
        ("North made 50,556, which is 23% of all.", 3),
    ] {
        let script = Script::new().on(role("executor").tool_results(0), query.clone());
        let model = script.otherwise(answer).start().await;
        let project = Project::new(&model);
        project.write("t.csv", "region,profit\nNorth,50556\nSouth,-4350\n");

        project
            .run_plan(json!([{"id": "a", "instruction": "Report", "tools": ["data"]}]), &[])
            .await
            .exits(code);
    }
}

#[tokio::test]
async fn a_small_price_and_a_quotation_need_a_source_too() {
    for (answer, code) in [
        ("It says \"Your plan costs $49.99 a month, with no fee\", so about $50.", 0),
        ("It costs $59.", 3),
        ("It says \"You may cancel the plan at any time you like\".", 3),
    ] {
        let model = Script::new().otherwise(answer).start().await;
        let project = Project::new(&model);
        project.write("a.txt", "Your plan costs $49.99 a month, with no fee.");
        let tasks = json!([{"id": "a", "instruction": "What does it cost?", "attach": ["a.txt"]}]);

        project.run_plan(tasks, &[]).await.exits(code);
    }
}

#[tokio::test]
async fn a_sign_a_spelled_amount_and_a_percentage_need_a_source_and_a_sum_of_two_rows_has_one() {
    for (answer, code) in [
        ("North and South sold 20,750.75.", 0),
        ("North's total is -12,450.50.", 3),
        ("North sold ninety thousand dollars.", 3),
    ] {
        let query = Reply::tool_call("query_table", json!({"sql": "SELECT * FROM 't.csv'"}));
        let script = Script::new().on(role("executor").tool_results(0), query);
        let model = script.otherwise(answer).start().await;
        let project = Project::new(&model);
        project.write("t.csv", "region,sales\nNorth,12450.50\nSouth,8300.25\nWest,15980\n");
        let tasks = json!([{"id": "a", "instruction": "What was sold?", "tools": ["data"]}]);
        project.run_plan(tasks, &[]).await.exits(code);
    }
    let report = insisting("How does the rent rise?", &[read()], "By 8% a year.").await;
    assert_doubt(&report, "unfounded", "figure 8");
}

#[tokio::test]
async fn an_agent_is_asked_once_to_settle_an_ambiguous_query() {
    let sum = |table: &str| {
        Reply::tool_call("query_table", json!({"sql": format!("SELECT sum(n) FROM '{table}'")}))
    };
    for (second_try, code) in [(sum("t.csv#1"), 0), (Reply::text("It is 1250."), 3)] {
        let model = script()
            .on(role("executor").tool_results(0), sum("t.csv"))
            .on(role("executor").tool_results(1).last_user("is ambiguous"), second_try)
            .on(role("executor"), Reply::text("It is 1250."))
            .start()
            .await;
        let project = Project::new(&model);
        project.write("t.csv", "North\nshop,n\na,1000\nb,250\n\nSouth\nshop,n\nc,7\nd,8\n");

        let tasks = json!([{"id": "a", "instruction": "Sum the north", "tools": ["data"]}]);
        project.run_plan(tasks, &[]).await.exits(code);
    }
}

#[tokio::test]
async fn a_sum_that_has_lost_its_decimal_point_is_doubted() {
    let sum = Reply::tool_call("query_table", json!({"sql": "SELECT sum(n) FROM 't.csv'"}));
    let model = script().on(role("executor").tool_results(0), sum);
    let model = model.otherwise(Reply::text("Total sales were $90,368.")).start().await;
    let project = Project::new(&model);
    project.write("t.csv", "n\n9000.5\n36.3\n");

    let tasks = json!([{"id": "a", "instruction": "What are total sales?", "tools": ["data"]}]);
    project.run_plan(tasks, &[]).await.exits(3);
}
