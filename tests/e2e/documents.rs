//! What a run's models are shown of the working folder, and what they may write back.

use serde_json::json;
use taskloom_testkit::{Reply, Script};

use crate::harness::{Project, assert_has, executor, role, script};

const LEASE: &[u8] = include_bytes!("../../crates/tools/tests/fixtures/lease.pdf");

#[tokio::test]
async fn an_agent_finds_a_page_of_a_pdf_and_reads_it() {
    let search = Reply::tool_call("search_files", json!({"pattern": "berth rent"}));
    let read = Reply::tool_call("read_file", json!({"path": "lease.pdf", "pages": 2}));
    let script = script()
        .on(executor("look").tool_results(0), search)
        .on(executor("look").tool_results(1).contains("page 2: Berth rent"), read)
        .on(executor("look").contains("Total charges | 13,965 | 14,540"), Reply::text("found"));
    let model = script.start().await;
    let project = Project::new(&model);
    project.configure("[files]\nocr = false\n").write("lease.pdf", LEASE);
    let tasks = json!([{"id": "a", "instruction": "look", "tools": ["read"]}]);
    project.run_plan(tasks, &[]).await.exits(0);
    assert!(model.unmatched().is_empty());
    assert_eq!(project.home().join("cache/text").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn the_first_part_of_a_file_is_not_written_back_over_it() {
    let read = Reply::tool_call("read_file", json!({"path": "a.txt", "limit": 2}));
    let write = Reply::tool_call("write_file", json!({"path": "a.txt", "content": "one\n2\n"}));
    let script = script()
        .on(executor("fix").tool_results(0), read)
        .on(executor("fix").tool_results(1), write)
        .on(executor("fix"), Reply::text("done"));
    let model = script.start().await;
    let project = Project::new(&model);
    project.write("a.txt", "1\n2\n3\n");
    let tasks = json!([{"id": "a", "instruction": "fix", "tools": ["read", "write"]}]);
    project.run_plan(tasks, &["--allow", "write"]).await.exits(3);
    assert_eq!(project.read("a.txt").unwrap(), "1\n2\n3\n");
    assert_has(model.matching(executor("fix"))[2].last_message(), "Use edit_file");
}

#[tokio::test]
async fn the_planner_sees_a_folder_that_sorts_after_many_files() {
    let plan = Reply::json(json!({"tasks": [{"id": "a", "instruction": "answer"}]}));
    let model =
        Script::new().on(role("planner"), plan).otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    for number in 0..100 {
        project.write(format!("a/{number}.csv"), "1");
    }
    project.write("z/states/ohio.csv", "1");
    project.run_goal("Count", &[]).await.exits(0);
    let prompt = model.matching(role("planner"))[0].prompt();
    assert_has(&*prompt, "[a/ holds 100 csv]");
    assert_has(prompt, "z/states/ohio.csv");
}

/// A bitmap of one pixel.
fn dot(shade: u8) -> Vec<u8> {
    let header = [58, 0, 54, 40, 1, 1, 0x18_0001, 0, 4, 0, 0, 0, 0].map(u32::to_le_bytes).concat();
    [&b"BM"[..], &header, &[shade; 4]].concat()
}

#[tokio::test]
async fn no_request_holds_more_images_than_providers_take() {
    let names = Vec::from_iter((0..60).map(|number| format!("{number}.bmp")));
    let mut script = script();
    for (read, name) in names.iter().enumerate() {
        let call = Reply::tool_call("read_file", json!({"path": name}));
        script = script.on(executor("browse").tool_results(read), call);
    }
    let model = script.otherwise(Reply::text("seen")).start().await;
    let project = Project::new(&model);
    project.configure("context_window = 1000000\n[files]\nocr = false\n");
    (0..).zip(&names).for_each(|(shade, name)| _ = project.write(name, dot(shade)));
    let tasks = json!([
        {"id": "a", "instruction": "portray", "attach": names},
        {"id": "b", "instruction": "browse", "tools": ["read"], "max_steps": 70},
    ]);
    project.run_plan(tasks, &[]).await.exits(0);

    let counts = |word| {
        let requests = model.requests().into_iter().filter(|it| it.contains(word));
        Vec::from_iter(requests.map(|it| it.images().len()))
    };
    assert_eq!(counts("browse").into_iter().max(), Some(50));
    let attached = counts("portray");
    assert!(attached.iter().all(|&count| count <= 50) && attached.iter().sum::<usize>() == 60);
}

#[tokio::test]
async fn a_scan_that_reaches_the_model_in_no_way_is_a_doubt() {
    let model = script().otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    project.configure("images = false\n[files]\nocr = false\n").write("lease.pdf", LEASE);
    let tasks = json!([{"id": "a", "instruction": "read", "attach": ["lease.pdf"]}]);
    let report = project.run_plan(tasks, &[]).await.exits(3).json();
    assert_has(report["doubts"][0]["message"].clone(), "`lease.pdf, page 4`");
}

#[tokio::test]
async fn a_rerun_redoes_only_the_attachment_that_changed() {
    let mail = |second: &str| {
        let part = |name, text| {
            format!("--b\nContent-Disposition: attachment; filename={name}\n\n{text}\n")
        };
        let parts = part("a.txt", "Net 30") + &part("b.txt", second);
        format!("Content-Type: multipart/mixed; boundary=b\n\n{parts}--b--\n")
    };
    let model = script().otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    project.write("1.eml", mail("Net 60"));
    let tasks = json!([
        {"id": "a", "instruction": "first", "attach": ["1.eml/a.txt"]},
        {"id": "b", "instruction": "second", "attach": ["1.eml/b.txt"]},
    ]);
    project.run_plan(tasks, &[]).await.exits(0);
    project.write("1.eml", mail("Net 90"));
    project.taskloom(&["rerun", "last"]).await.exits(0);
    assert_eq!(model.matching(executor("first")).len(), 1);
    assert_has(model.matching(executor("second"))[1].prompt(), "Net 90");
}
