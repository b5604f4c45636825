//! What the service shows of a table's documents, and what it says before a rerun or an undo.

use serde_json::{Value, json};
use taskloom_testkit::Reply;

use super::{WRITE, columns, faithful, readings, table};
use crate::{
    harness::{Project, assert_has, role, script},
    server::{Server, answer},
};

const LEASE: &[u8] = include_bytes!("../../../crates/tools/tests/fixtures/lease.pdf");
const QUOTE: &str = "lease is made on May 20, 2031";

async fn look_up(server: &Server, route: &str, item: &str, status: u16) -> Value {
    let lookup = json!({"item": item, "words": QUOTE, "is_quote": true});
    answer(server.post(&format!("/page/runs/last/tasks/terms/{route}"), &lookup), status).await
}

async fn lease_project() -> (taskloom_testkit::MockModel, Project) {
    let reply = Reply::json(json!({"made": {"quote": QUOTE, "value": "May 20, 2031"}}));
    let model = script().on(role("executor"), reply).start().await;
    let project = Project::new(&model);
    project.write("lease.pdf", LEASE).write("other.pdf", LEASE).write("sub/keep", "");
    let tasks = table(json!({"files": "lease.pdf", "columns": columns(&["made"])}));
    project.run_plan(tasks, &[]).await.exits(0);
    (model, project)
}

#[tokio::test]
async fn a_quote_is_marked_on_its_page_where_poppler_finds_its_words() {
    let (_model, project) = lease_project().await;
    let server = Server::start(&project, &[]).await;

    let text = look_up(&server, "text", "lease.pdf", 200).await;
    assert_eq!(text["pages"][0]["parts"][1], json!({"text": QUOTE, "place": 0}));
    let marks = look_up(&server, "pages/1", "lease.pdf", 200).await["marks"].take();
    assert_eq!((marks.as_array().unwrap().len(), marks[0].as_array().unwrap().len()), (1, 1));
    // In points, from `pdftotext -bbox`.
    for (edge, side, points) in [
        ("left", 612.0, 54.6),
        ("right", 612.0, 181.9),
        ("top", 792.0, 78.1),
        ("bottom", 792.0, 89.2),
    ] {
        assert!((marks[0][0][edge].as_f64().unwrap() * side - points).abs() < 1.5, "{marks}");
    }
    assert_eq!(look_up(&server, "pages/2", "lease.pdf", 200).await["marks"], json!([]));
    for page in ["pages/0", "pages/5"] {
        assert_has(look_up(&server, page, "lease.pdf", 409).await["error"].take(), "no page");
    }
}

#[tokio::test]
async fn a_page_comes_only_from_a_file_that_the_run_read_and_that_may_still_be_read() {
    let (_model, project) = lease_project().await;
    let refusal = async |flags: &[&str]| {
        let server = Server::start(&project, flags).await;
        assert_eq!(look_up(&server, "text", "lease.pdf", 200).await["places"], 1);
        look_up(&server, "pages/1", "other.pdf", 404).await;
        look_up(&server, "pages/1", "lease.pdf", 409).await["error"].take()
    };

    assert_has(refusal(&["--workdir", "sub"]).await, "another folder");
    assert_has(refusal(&["--tools", "math"]).await, "may read files");
    project.write("lease.pdf", [LEASE, b"\n"].concat());
    assert_has(refusal(&[]).await, "has changed");
    project.write("lease.pdf", LEASE).configure("[files]\ndeny = ['lease.pdf']");
    assert_has(refusal(&[]).await, "off limits");
}

#[tokio::test]
async fn a_proposal_costs_nothing_and_its_rerun_starts_once_under_one_key() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Ohio\nfee: 900");
    let tasks = table(json!({"columns": columns(&["law"]), "save": "terms.csv"}));
    let first = project.run_plan(tasks, WRITE).await.exits(0).json();
    let page = format!("/page/runs/{}", first["run_id"].as_str().unwrap());
    let server = Server::start(&project, WRITE).await;
    assert_eq!(server.get(&format!("{page}/undo")).await, json!([["terms.csv", "would_delete"]]));

    let wish = json!({"column": ["terms", {"name": "fee"}]});
    let proposal = answer(server.post(&format!("{page}/proposal"), &wish), 200).await;
    assert!(proposal["estimate"]["low"]["input_tokens"].as_u64() > Some(0), "{proposal}");
    assert_eq!(readings(&model), 1);

    let start = |body: Value, status| {
        answer(
            server.post(&format!("{page}/rerun"), &body).header("Idempotency-Key", "one"),
            status,
        )
    };
    let rerun = start(json!({"plan": proposal["plan"]}), 202).await["run_id"].take();
    assert_eq!(start(json!({"plan": proposal["plan"]}), 202).await["run_id"], rerun);
    start(json!({}), 409).await;
    server.until(rerun.as_str().unwrap(), "completed").await;
    assert_has(project.read("terms.csv").unwrap(), "a.txt,Ohio,900");
    assert_eq!(server.get(&format!("{page}/newer")).await, rerun);
    assert_eq!(server.get(&format!("{page}/undo")).await, json!([["terms.csv", "would_leave"]]));
}
