//! A result cannot rest on what its model was not shown, nor a quote on what its file does not say.

use serde_json::{Value, json};
use taskloom_testkit::{Reply, Script};

use super::{WRITE, adding_up, assert_doubt};
use crate::harness::{Project, role, script, task};

const SCAN: &[u8] = include_bytes!("../../../crates/model/src/purple.png");

fn nothing_found() -> Reply {
    Reply::json(json!({"quote": null, "total": null}))
}

#[tokio::test]
async fn a_scan_that_was_not_shown_is_no_empty_row() {
    let refusal = Reply::error(400, "image input is not supported by this model");
    let model = script().on(role("executor").images(1), refusal).otherwise(nothing_found());
    let model = model.start().await;
    for setting in ["", "images = false"] {
        let project = Project::new(&model);
        project.configure(&format!("{setting}\n[files]\nocr = false")).write("scan.png", SCAN);

        let report = project.run_plan(adding_up("*.png"), WRITE).await.exits(3).json();

        assert_doubt(&report, "unread", "shown");
        assert_eq!(report["doubts"][0]["item"], "scan.png");
    }
}

#[tokio::test]
async fn a_prompt_that_the_server_cut_is_a_doubt_and_is_not_reused() {
    let cut = nothing_found().usage(2048, 9);
    let model = script().once(role("executor"), cut).otherwise(nothing_found()).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "These are the terms and conditions of sale.\n".repeat(1500));

    let report = project.run_plan(adding_up("*.txt"), WRITE).await.exits(3).json();

    assert_doubt(&report, "incomplete", "cutting prompts");
    project.taskloom(&["rerun", "last"]).await.exits(0);
}

fn quoting(instruction: &str, attach: &[&str]) -> Value {
    let schema =
        json!({"type": "object", "properties": {"q": {"type": "string", "format": "quote"}}});
    json!([{"id": "a", "instruction": instruction, "attach": attach, "output_schema": schema}])
}

#[tokio::test]
async fn a_quote_is_whole_words_of_the_file_with_their_sign() {
    for (quote, is_true) in [
        ("nonrefundable", true),
        ("-500 EUR", true),
        ("20 days", true),
        ("refundable", false),
        ("500 EUR", false),
        ("The deposit is non", false),
        ("Fee: 1", false),
        ("the laws of Texas", false),
    ] {
        let model = Script::new().otherwise(Reply::json(json!({"q": quote}))).start().await;
        let project = Project::new(&model);
        project.write(
            "a.txt",
            "The deposit is nonrefundable. Balance: -500 EUR in 10-20 days. Fee: 1,200",
        );

        let output =
            project.run_plan(quoting("Quote, as in: the laws of Texas", &["a.txt"]), &[]).await;

        assert_eq!(output.code == Some(0), is_true, "{quote}");
        assert_eq!(task(&output.json(), "a")["evidence"] != json!([]), is_true, "{quote}");
    }
}

#[tokio::test]
async fn a_picture_beside_a_text_does_not_excuse_an_invented_quote() {
    let model = Script::new().otherwise(Reply::json(json!({"q": "Texas law"}))).start().await;
    let project = Project::new(&model);
    project.configure("[files]\nocr = false").write("a.txt", "Ohio law").write("logo.png", SCAN);

    let report =
        project.run_plan(quoting("Quote", &["a.txt", "logo.png"]), &[]).await.exits(3).json();

    assert_doubt(&report, "unfounded", "quotes");
}
