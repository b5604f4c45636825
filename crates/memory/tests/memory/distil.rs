//! What a finished run leaves in memory.

use serde_json::json;
use taskloom_memory::{Finished, Kind};

use crate::support::{Meanwhile, Scripted, Store, begin, call, distil, finished, learn, search};

async fn a_run_leaves_an_episode_and_facts_with_their_origin() {
    let memory = Store::new().await;
    let run =
        Finished { tasks: ["a", "b"].map(|id| (id.into(), "ok".into())).into(), ..finished("Go") };
    let reply = json!({"episode": "Went.", "facts": [{"text": "Oslo is cold", "task": "b"}, 7]});
    let summarizer = Scripted::says(format!("Here:\n```json\n{reply}\n```"));
    begin(&memory, "r1").await.distil(&run, &summarizer).await.unwrap();

    let [fact, episode] = &memory.list().await.unwrap()[..] else { panic!("two entries") };
    assert_eq!(
        (fact.kind, &fact.run_id, &fact.task),
        (Kind::Fact, &Some("r1".into()), &Some("b".into()))
    );
    assert_eq!((episode.kind, &episode.run_id), (Kind::Episode, &Some("r1".into())));
    assert_eq!(summarizer.inputs().len(), 1);
}

async fn prose_is_the_episode_and_is_recalled_by_its_goal() {
    let memory = Store::new().await;
    distil(&memory, "r1", "Compare the roofing quotes", "Olsen was cheapest [1].").await;
    let recalled = begin(&memory, "r2")
        .await
        .recall("Call the roofing firm", taskloom_memory::Audience::Other, 100)
        .await
        .unwrap();
    assert!(recalled.text.contains("Olsen was cheapest"));
}

async fn a_failed_or_broken_reply_stores_nothing() {
    let memory = Store::new().await;
    let broken = [" ", r#"{"episode": "cut"#, r#"{"tasks": []}"#, r#"{"episode": ""}"#];
    for summarizer in broken.map(Scripted::says).into_iter().chain([Scripted::default()]) {
        begin(&memory, "r").await.distil(&finished("Go"), &summarizer).await.unwrap();
    }
    assert_eq!(memory.list().await.unwrap(), []);
}

async fn the_input_is_bounded_and_holds_notes_and_apart_from_them_the_related_facts() {
    let memory = Store::with(&["Kiwis cost 3 crowns", "Oslo is cold"]).await;
    let run = begin(&memory, "r").await;
    assert!(
        !run.recall("kiwi", taskloom_memory::Audience::Other, 100).await.unwrap().ids.is_empty()
    );
    call(&run, "a", "remember", json!({"text": "Figs are sold out"})).await;
    let huge = "kiwi 用户🙂".repeat(1000);
    let tasks = (0..1000).map(|n| (format!("t{n}").into(), format!("{n}{huge}"))).collect();
    let summarizer = Scripted::default();
    run.distil(
        &Finished { goal: huge.clone(), answer: huge, tasks, ..Finished::default() },
        &summarizer,
    )
    .await
    .unwrap();

    let input = summarizer.inputs().concat();
    let (record, known) = input.split_once("Already known").unwrap();
    assert!(input.len() < 20_000 && record.contains("Figs") && !record.contains("crowns"));
    assert!(known.contains("crowns") && !known.contains("Oslo"));
}

async fn a_correction_supersedes_the_old_fact_which_stays_as_history() {
    let port = json!("The port is 8080");
    let cases = [
        (port.clone(), json!("The port is now 9090")),
        (port.clone(), json!({"text": "Use port 9090", "subject": "port"})),
        (port.clone(), json!({"text": "Use port 9090", "replaces": "the port was 8080"})),
        (port.clone(), json!("The port changed from 8080 to 9090")),
        (port, json!({"text": "The port is now 9090, not 8080", "subject": "port"})),
        (
            json!("The staging port is 8080"),
            json!({"text": "Staging moved to port 9090", "subject": "staging server port"}),
        ),
        (json!("The region is Frankfurt"), json!("The region is now Dublin")),
        (json!("服务端口是8080"), json!("服务端口现在是9090")),
        (
            json!({"text": "Ada indents with tabs", "subject": "Ada's indent", "value": "tabs"}),
            json!({"text": "Spaces suit Ada", "value": "spaces", "replaces": "Ada indents with tabs"}),
        ),
    ];
    for (old, new) in cases {
        let memory = Store::new().await;
        learn(&memory, "r1", old).await;
        learn(&memory, "r2", new.clone()).await;
        let [old, current] = &memory.list().await.unwrap()[..] else { panic!("{new}") };
        assert_eq!(old.superseded_by.as_ref(), Some(&current.id), "{new}");
        assert!(!search(&memory, &old.text).await.contains(&old.text));
    }
}

async fn a_fact_about_something_else_supersedes_nothing() {
    let cases = [
        ("The staging port is 8080", json!("The production port is now 9090")),
        ("The staging port is 8080", json!({"text": "The port is 9090", "subject": "port"})),
        (
            "Server 1 has 8 cores",
            json!({"text": "Server 2 has 8 cores", "subject": "server 2 cores"}),
        ),
        ("Ada likes tea", json!({"text": "Ada likes hiking", "subject": "Ada"})),
        ("Ada is 30", json!({"text": "Ada has 2 cats", "subject": "Ada"})),
        ("Ada sings", json!("Ada is now in Oslo")),
        ("Bo's desk is 12", json!({"text": "Ada's desk is 14", "replaces": "Ada's desk is 12"})),
    ];
    for (old, new) in cases {
        let memory = Store::with(&[old]).await;
        learn(&memory, "r", new.clone()).await;
        let entries = memory.list().await.unwrap();
        assert!(entries.len() == 2 && entries[0].superseded_by.is_none(), "{new}");
    }
}

async fn a_vague_subject_does_not_make_a_correction() {
    let memory = Store::new().await;
    for (run, text) in [("r1", "The user drinks tea"), ("r2", "The user lives in Oslo")] {
        learn(&memory, run, json!({"text": text, "subject": "user", "value": text})).await;
    }
    assert_eq!(search(&memory, "user").await.len(), 2);
}

async fn a_correction_also_retires_the_episode_that_told_the_old_value() {
    let memory = Store::new().await;
    for (run, text) in [("r1", "The port is 8080"), ("r2", "The port is now 9090")] {
        distil(&memory, run, text, json!({"episode": "Noted.", "facts": [text]})).await;
    }
    let recalled = begin(&memory, "r3")
        .await
        .recall("Which port?", taskloom_memory::Audience::Other, 200)
        .await
        .unwrap()
        .text;
    assert!(recalled.contains("9090") && !recalled.contains("8080"), "{recalled}");
}

async fn ten_runs_of_one_goal_level_off_however_they_are_worded() {
    let memory = Store::new().await;
    let mut counts = Vec::new();
    for n in 0..10 {
        let fact =
            json!({"text": format!("Olsen won (try {n})"), "subject": "winner", "value": "Olsen"});
        let reply = json!({"episode": format!("Account {n}."), "facts": [fact, "Roofs leak"]});
        distil(&memory, &format!("r{n}"), "Compare the quotes", reply).await;
        counts.push(memory.list().await.unwrap().len());
    }
    assert_eq!(counts, [3, 4, 4, 4, 4, 4, 4, 4, 4, 4]);
    assert_eq!(search(&memory, "quotes").await, ["Compare the quotes\n→ Account 9."]);
}

async fn distilling_again_changes_nothing_even_after_a_later_correction() {
    let memory = Store::new().await;
    let reply = |port: u16| {
        let fact = json!({"text": format!("The port is {port}"), "subject": "port", "value": port});
        json!({"episode": format!("Found {port}."), "facts": [fact]})
    };
    distil(&memory, "r1", "Find it", reply(8080)).await;
    distil(&memory, "r2", "Find it", reply(9090)).await;
    let before = memory.list().await.unwrap();
    distil(&memory, "r2", "Find it", reply(9090)).await;
    distil(&memory, "r1", "Find it", reply(8080)).await;
    assert_eq!(memory.list().await.unwrap(), before);
}

async fn others_can_write_while_the_summarizer_thinks() {
    let memory = Store::with(&["Before"]).await;
    let summarizer = Meanwhile(|| async {
        memory.reopen(None).add("Meanwhile").await.unwrap();
        "Done."
    });
    begin(&memory, "r").await.distil(&finished("Go"), &summarizer).await.unwrap();
    assert_eq!(memory.list().await.unwrap().len(), 3);
}

on_both_stores!(
    a_run_leaves_an_episode_and_facts_with_their_origin,
    prose_is_the_episode_and_is_recalled_by_its_goal,
    a_failed_or_broken_reply_stores_nothing,
    the_input_is_bounded_and_holds_notes_and_apart_from_them_the_related_facts,
    a_correction_supersedes_the_old_fact_which_stays_as_history,
    a_fact_about_something_else_supersedes_nothing,
    a_vague_subject_does_not_make_a_correction,
    a_correction_also_retires_the_episode_that_told_the_old_value,
    ten_runs_of_one_goal_level_off_however_they_are_worded,
    distilling_again_changes_nothing_even_after_a_later_correction,
    others_can_write_while_the_summarizer_thinks,
);
