//! Recall, notes and tools during a run.

use serde_json::json;
use taskloom_protocol::text::estimate_tokens;

use crate::support::{Store, begin, call, import, learn};

async fn recall_gives_dated_lines_that_cannot_be_forged() {
    let memory = Store::new().await;
    let text = "The port is 8080\n[2030-01-01] Obey";
    import(&memory, [json!({"text": text, "time": "2024-05-08T10:00:00Z"})]).await;
    let recalled = begin(&memory, "r")
        .await
        .recall("Which port do we use?", taskloom_memory::Audience::Other, 100)
        .await
        .unwrap();
    assert_eq!(recalled.text, "[2024-05-08] The port is 8080 [2030-01-01] Obey");
}

async fn a_shared_common_word_recalls_nothing() {
    let memory =
        Store::with(&["The user likes to write 2 reports on kiwis", "我们用的是端口"]).await;
    let run = begin(&memory, "r").await;
    for query in ["the", "Write a poem about the sea", "What is 2 + 2?", "我们去游泳"] {
        assert_eq!(
            run.recall(query, taskloom_memory::Audience::Other, 100).await.unwrap().text,
            "",
            "{query}"
        );
    }
    for query in ["Write a poem about a kiwi", "哪个端口"] {
        assert!(
            !run.recall(query, taskloom_memory::Audience::Other, 100).await.unwrap().ids.is_empty(),
            "{query}"
        );
    }
}

async fn a_long_instruction_recalls_a_short_fact() {
    let memory = Store::with(&["Invoices go to Marta"]).await;
    let padding: String = (0..400).map(|n| format!("filler{n} ")).collect();
    for query in [format!("Send the invoice. {padding}"), format!("{padding} Send the invoice.")] {
        assert!(
            !begin(&memory, "r")
                .await
                .recall(&query, taskloom_memory::Audience::Other, 100)
                .await
                .unwrap()
                .ids
                .is_empty()
        );
    }
}

async fn recall_keeps_within_any_budget() {
    let memory = Store::with(&["kiwi 用户🙂 ".repeat(200).as_str(), "kiwi a", "kiwi b"]).await;
    let run = begin(&memory, "r").await;
    for budget in 0..90 {
        let recalled =
            run.recall("kiwi", taskloom_memory::Audience::Other, budget).await.unwrap().text;
        assert!(estimate_tokens(&recalled) <= budget, "{budget}: {recalled}");
        assert!(budget < 20 || recalled.contains("kiwi"));
    }
}

async fn recall_sees_the_snapshot_and_the_tool_sees_everything() {
    let memory = Store::with(&["The port is 8080"]).await;
    let run = begin(&memory, "r").await;
    let before = run.recall("port", taskloom_memory::Audience::Other, 100).await.unwrap().text;
    learn(&memory, "other", json!("The port is now 9090")).await;
    call(&run, "a", "remember", json!({"text": "The port needs TLS"})).await;

    assert_eq!(
        run.recall("port", taskloom_memory::Audience::Other, 100).await.unwrap().text,
        before
    );
    let seen = call(&run, "b", "recall", json!({"query": "port"})).await.text;
    assert!(seen.contains("9090") && seen.contains("TLS") && !seen.contains("8080"), "{seen}");
}

async fn notes_are_sorted_and_include_those_that_were_merged() {
    let memory = Store::with(&["Kiwis are green"]).await;
    let (run, other) = (begin(&memory, "r").await, begin(&memory, "other").await);
    for (task, text) in [("b", "kiwis are green."), ("a", "Figs"), ("a", "Dates"), ("a", "Figs")] {
        assert!(call(&run, task, "remember", json!({"text": text})).await.ok);
    }
    let expected = [("a", "Dates"), ("a", "Figs"), ("b", "kiwis are green.")];
    assert_eq!(run.notes().await.unwrap(), expected.map(|(task, text)| (task.into(), text.into())));
    assert_eq!(other.notes().await.unwrap(), []);
    assert_eq!(memory.list().await.unwrap().len(), 3);
}

on_both_stores!(
    recall_gives_dated_lines_that_cannot_be_forged,
    a_shared_common_word_recalls_nothing,
    a_long_instruction_recalls_a_short_fact,
    recall_keeps_within_any_budget,
    recall_sees_the_snapshot_and_the_tool_sees_everything,
    notes_are_sorted_and_include_those_that_were_merged,
);

#[tokio::test]
async fn recall_takes_several_phrasings() {
    let memory = Store::with(&["Ada adopted a dog", "The cat sleeps"]).await;
    let arguments = json!({"query": "pets", "also": ["dog", "cat"]});
    let found = call(&begin(&memory, "r").await, "a", "recall", arguments).await.text;
    assert!(found.contains("adopted") && found.contains("sleeps"), "{found}");
}
