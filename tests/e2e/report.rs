//! A run as one HTML file. What a browser makes of it is tested in `tests/browser`.

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use serde_json::{Value, json};
use taskloom_testkit::{Reply, Request, Script};

use crate::harness::{Project, assert_has, role, script};

const HOSTILE: &str = "</script><!--<script><img src=x onerror=alert(1)>";

#[tokio::test]
async fn hostile_text_stays_text_in_a_report() {
    let answer = format!(
        "**Done** {HOSTILE}\n\n![logo](https://example.invalid/a.png) [bad](JavaScript:alert(1)) \
         [good](https://example.invalid/)\n\n{} deep",
        ">".repeat(5000)
    );
    let plan = json!({"tasks": [
        {"id": "a", "instruction": HOSTILE, "tools": ["read"]},
        {"id": "b", "instruction": HOSTILE, "tools": ["read"]},
    ]});
    let model = Script::new()
        .on(role("planner"), Reply::json(plan))
        .on(role("executor").tool_results(0), Reply::tool_call("read_file", json!({"path": "f"})))
        .on(role("executor"), Reply::text(HOSTILE))
        .on(role("aggregator"), Reply::text(answer))
        .start()
        .await;
    let project = Project::new(&model);
    project.write("f", HOSTILE).run_goal(HOSTILE, &[]).await.exits(0);

    project.taskloom(&["report", "last", "-o", "run.html"]).await.exits(0);

    let html = project.read("run.html").unwrap();
    assert!(!html.contains("<img") && !html.contains("<!--<"));
    assert!(html.contains("default-src 'none'") && html.contains("connect-src 'none'"));
    let data = embedded(&html, "run");
    assert_eq!(data["report"]["goal"], HOSTILE);
    assert_has(embedded(&html, "steps-1")["a"][2]["result"].clone(), HOSTILE);
    assert_has(embedded(&html, "steps-0")["@planner"][0]["text"].clone(), HOSTILE);

    let elements = elements_of(&data["answer"]);
    let mut tags: Vec<_> = elements.iter().filter_map(|element| element["tag"].as_str()).collect();
    tags.sort_unstable();
    tags.dedup();
    assert_eq!(tags, ["a", "blockquote", "div", "p", "span", "strong"]);
    let links = elements.iter().filter_map(|element| element["attributes"]["href"].as_str());
    assert_eq!(links.collect::<Vec<_>>(), ["https://example.invalid/"]);
    assert_has(data["answer"].to_string(), "deep");
}

#[tokio::test]
async fn a_large_runs_report_is_compressed_and_loses_no_step() {
    let sing =
        |request: &Request| Reply::text(format!("{} {}", request.prompt(), "la ".repeat(1000)));
    let model = script().on_fn(role("executor"), sing).start().await;
    let project = Project::new(&model);
    let task = |n: usize| json!({"id": format!("t{n}"), "instruction": format!("Sing verse {n}.")});
    project.run_plan(json!(Vec::from_iter((0..150).map(task))), &[]).await;

    project.taskloom(&["report", "last", "-o", "run.html"]).await.exits(0);

    let html = project.read("run.html").unwrap();
    assert!(html.contains(r#"type="application/gzip" id="steps-1""#));
    let parts = embedded(&html, "run")["step_parts"].take();
    let mut verses = 0;
    for (index, tasks) in parts.as_array().unwrap().iter().enumerate().skip(1) {
        let steps = embedded(&html, &format!("steps-{index}"));
        for task in tasks.as_array().unwrap().iter().map(|it| it.as_str().unwrap()) {
            assert_has(steps[task][1]["text"].clone(), &format!("Sing verse {}.", &task[1..]));
            verses += 1;
        }
    }
    assert_eq!(verses, 150);
}

fn embedded(html: &str, name: &str) -> Value {
    let (before, rest) = html.split_once(&format!(r#"" id="{name}">"#)).unwrap();
    let text = rest.split_once("</script>").unwrap().0;
    match before.ends_with("gzip") {
        true => serde_json::from_reader(GzDecoder::new(&*BASE64_STANDARD.decode(text).unwrap())),
        false => serde_json::from_str(text),
    }
    .unwrap()
}

fn elements_of(markup: &Value) -> Vec<&Value> {
    let Some(children) = markup["children"].as_array() else { return Vec::new() };
    children.iter().flat_map(elements_of).chain([markup]).collect()
}
