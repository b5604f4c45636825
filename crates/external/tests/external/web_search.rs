//! `web_search`, against replies in the form that each provider documents.

use serde_json::{Value, json};
use taskloom_tool::ToolOutput;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

use crate::support::*;

/// Cargo sets it for every test, so it can stand in for a key.
const KEY: (&str, &str) = ("CARGO_PKG_NAME", env!("CARGO_PKG_NAME"));

async fn answering(status: u16, body: Value) -> MockServer {
    let server = MockServer::start().await;
    Mock::given(any())
        .respond_with(ResponseTemplate::new(status).set_body_json(body))
        .mount(&server)
        .await;
    server
}

async fn search(provider: &str, server: &MockServer) -> ToolOutput {
    let key =
        if provider == "searxng" { String::new() } else { format!("api_key_env = '{}'", KEY.0) };
    let folder = Folder::new();
    let toolbox = folder.toolbox(&format!(
        "[web.search]\nprovider = '{provider}'\nurl = '{}'\n{key}",
        server.uri()
    ));
    call(&toolbox, "web", "web_search", json!({"query": "tea & 茶#1"})).await
}

#[tokio::test]
async fn each_provider_is_asked_in_its_own_way_and_gives_the_same_hits() {
    let hit =
        json!({"title": "Tea & milk", "url": "https://example.org/tea", "content": "Steep it."});
    let html = json!({"title": "Tea &amp; milk", "url": "https://example.org/tea", "description": "<strong>Steep</strong> it."});
    for (provider, path, header, reply) in [
        ("searxng", "/search", None, json!({"results": [hit]})),
        (
            "brave",
            "/res/v1/web/search",
            Some("x-subscription-token"),
            json!({"web": {"results": [html]}}),
        ),
        ("tavily", "/search", Some("authorization"), json!({"results": [hit]})),
    ] {
        let server = answering(200, reply).await;
        let text = success(search(provider, &server).await);
        assert!(
            ["Tea & milk", "https://example.org/tea", "Steep it."]
                .iter()
                .all(|it| text.contains(it)),
            "{text}"
        );

        let request = server.received_requests().await.unwrap().remove(0);
        let in_url =
            request.url.query_pairs().find(|(name, _)| name == "q").map(|(_, it)| json!(it));
        let query = in_url.unwrap_or_else(|| request.body_json::<Value>().unwrap()["query"].take());
        assert_eq!((request.url.path(), query), (path, json!("tea & 茶#1")));
        assert!(header.is_none_or(|name| request.headers[name].to_str().unwrap().ends_with(KEY.1)));
    }
}

#[tokio::test]
async fn a_refusal_names_what_to_mend() {
    for (provider, status, body, advice) in [
        ("searxng", 403, json!(null), "search.formats"),
        (
            "searxng",
            200,
            json!({"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}),
            "CAPTCHA",
        ),
        ("brave", 422, json!({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}), "check the key"),
        ("tavily", 432, json!({"detail": {"error": "Over the plan's limit"}}), "quota"),
    ] {
        assert_fails(&search(provider, &answering(status, body).await).await, advice);
    }
}

#[tokio::test]
async fn a_short_rate_limit_is_waited_out() {
    let server =
        answering(200, json!({"web": {"results": [{"url": "https://example.org/"}]}})).await;
    let limited = ResponseTemplate::new(429)
        .insert_header("x-ratelimit-reset", "0, 1419704")
        .insert_header("x-ratelimit-remaining", "0, 900");
    Mock::given(any()).respond_with(limited).up_to_n_times(1).with_priority(1).mount(&server).await;
    assert!(success(search("brave", &server).await).contains("example.org"));
}

#[tokio::test]
async fn it_is_not_offered_without_a_provider() {
    let scope = Folder::new().toolbox("").scope(&["web".into()]).await.unwrap();
    assert_eq!(Vec::from_iter(scope.specs().iter().map(|spec| &spec.name)), ["fetch_url"]);
}
