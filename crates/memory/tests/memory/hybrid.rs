//! Search with an embedding model.

use serde_json::{Value, json};
use taskloom_memory::Memory;
use taskloom_model::{Embedder, Endpoints};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::support::{Store, begin, import, search, texts};

const ENTRIES: [&str; 3] = ["My puppy chews shoes", "The sedan needs fuel", "Invoices are overdue"];

pub fn embedder(url: &str, name: &str) -> Option<Embedder> {
    let config = serde_json::from_value(json!({"base_url": url, "name": name})).unwrap();
    Some(Endpoints::default().embedder(&config))
}

/// A model with one dimension for each of the first `size` meanings.
pub async fn server(size: usize) -> MockServer {
    const MEANINGS: [[&str; 2]; 4] =
        [["puppy", "dog"], ["sedan", "car"], ["Invoices", "bills"], ["moon", "lunar"]];
    let reply = move |request: &Request| {
        let body: Value = request.body_json().unwrap();
        let data = body["input"].as_array().unwrap().iter().enumerate().map(|(index, text)| {
            let means = |words: [&str; 2]| words.iter().any(|w| text.as_str().unwrap().contains(w));
            json!({"index": index, "embedding": MEANINGS.map(|words| u8::from(means(words)))[..size]})
        });
        ResponseTemplate::new(200).set_body_json(json!({"data": data.collect::<Vec<_>>()}))
    };
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(reply).mount(&server).await;
    server
}

pub async fn filled(store: &Store, embedder: Option<Embedder>) -> Memory {
    let memory = store.reopen(embedder);
    for text in ENTRIES {
        memory.add(text).await.unwrap();
    }
    memory
}

/// Asserts that search goes by words, and gives its reason.
async fn lexical_notice(memory: &Memory) -> String {
    let found = memory.search("dog fuel", 10).await.unwrap();
    assert_eq!(texts(found.entries), [ENTRIES[1]]);
    found.notice.unwrap()
}

async fn meaning_and_words_are_both_found_and_the_unrelated_is_not() {
    let (store, server) = (Store::new().await, server(4).await);
    let memory = filled(&store, embedder(&server.uri(), "m")).await;
    let mut found = search(&memory, "dog fuel").await;
    found.sort();
    assert_eq!(found, ENTRIES[..2]);
    assert!(search(&memory, "moon").await.is_empty());

    memory.forget(&memory.list().await.unwrap()[0].id).await.unwrap();
    let found = memory.search("dog", 10).await.unwrap();
    assert_eq!((found.entries, found.notice), (vec![], None));
}

async fn search_stays_lexical_and_says_why_until_the_vectors_are_rebuilt() {
    let (store, wide, narrow) = (Store::with(&ENTRIES).await, server(4).await, server(3).await);
    for (server, name, why) in [
        (&wide, "first", "3 of 3 entries have none"),
        (&wide, "second", "from first, not second"),
        (&narrow, "second", "another size"),
    ] {
        let memory = store.reopen(embedder(&server.uri(), name));
        let notice = lexical_notice(&memory).await;
        assert!(notice.contains(why) && notice.contains("reindex"), "{notice}");
        assert_eq!(memory.reindex().await.unwrap(), 3);
        assert_eq!(search(&memory, "dog").await, [ENTRIES[0]]);
    }
    assert!(store.reindex().await.unwrap_err().is_bad_input());
}

async fn a_model_that_is_down_costs_no_entry_and_no_vector() {
    let (store, up, down) = (Store::new().await, server(4).await, MockServer::start().await);
    let healthy = filled(&store, embedder(&up.uri(), "m")).await;
    let failing = store.reopen(embedder(&down.uri(), "m"));
    assert!(lexical_notice(&failing).await.contains("embedding model failed"));
    assert!(failing.reindex().await.is_err());
    failing.add("The moon is full").await.unwrap();

    assert!(lexical_notice(&healthy).await.contains("1 of 4"));
    healthy.add("The next write catches up").await.unwrap();
    assert_eq!(search(&healthy, "lunar").await, ["The moon is full"]);
}

async fn a_task_is_offered_what_is_near_in_meaning_and_words_serve_if_the_model_is_down() {
    let (store, up, down) = (Store::new().await, server(4).await, MockServer::start().await);
    let memory = filled(&store, embedder(&up.uri(), "m")).await;
    let recalled = begin(&memory, "r")
        .await
        .recall("Walk the dog", taskloom_memory::Audience::Other, 200)
        .await
        .unwrap()
        .text;
    assert!(recalled.ends_with(ENTRIES[0]) && recalled.lines().count() == 1, "{recalled}");

    let run = begin(&store.reopen(embedder(&down.uri(), "m")), "r").await;
    for _ in 0..3 {
        assert!(
            run.recall("Fuel the sedan", taskloom_memory::Audience::Other, 200)
                .await
                .unwrap()
                .text
                .ends_with(ENTRIES[1])
        );
    }
    assert_eq!(down.received_requests().await.unwrap().len(), 1);
}

async fn a_large_store_is_searched_by_signs_which_follow_what_is_forgotten() {
    let (store, server) = (Store::new().await, server(4).await);
    fill_search_and_forget(&store.reopen(embedder(&server.uri(), "m"))).await;
}

pub async fn fill_search_and_forget(memory: &Memory) {
    import(memory, (0..2100).map(|n| json!({"text": format!("Invoices {n}")}))).await;
    let [first, second] = ["A puppy barks", "A puppy sleeps"];
    let id = memory.add(first).await.unwrap().id;
    memory.add(second).await.unwrap();
    assert_eq!(search(memory, "dog").await, [second, first]);
    memory.forget(&id).await.unwrap();
    assert_eq!(search(memory, "dog").await, [second]);
}

#[tokio::test]
#[ignore = "needs an embedding server at TASKLOOM_TEST_EMBEDDINGS_URL"]
async fn a_real_model_finds_what_was_meant() {
    let url = std::env::var("TASKLOOM_TEST_EMBEDDINGS_URL").expect("TASKLOOM_TEST_EMBEDDINGS_URL");
    let store = Store::new().await;
    let memory = filled(&store, embedder(&url, "all-MiniLM-L6-v2")).await;
    memory.add(&"長い文書 1,2;3 ".repeat(2000)).await.unwrap();
    for (query, meant) in ["young dog", "car gasoline", "unpaid bills"].into_iter().zip(ENTRIES) {
        assert!(search(&store, query).await.is_empty());
        let found = memory.search(query, 1).await.unwrap();
        assert_eq!((texts(found.entries), found.notice), (vec![meant.to_owned()], None));
    }
    assert!(search(&memory, "volcanic geology of Iceland").await.is_empty());
}

on_both_stores!(
    a_task_is_offered_what_is_near_in_meaning_and_words_serve_if_the_model_is_down,
    a_large_store_is_searched_by_signs_which_follow_what_is_forgotten,
    meaning_and_words_are_both_found_and_the_unrelated_is_not,
    search_stays_lexical_and_says_why_until_the_vectors_are_rebuilt,
    a_model_that_is_down_costs_no_entry_and_no_vector,
);
