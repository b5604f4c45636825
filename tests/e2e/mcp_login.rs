//! `taskloom login`, against a mock MCP server that is its own OAuth authority.

use std::{fs, os::unix::fs::PermissionsExt};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Url;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::harness::{Process, Project, assert_has};

/// Its first token has all but expired, and only the refreshed one is let in.
fn respond(origin: &str, request: &Request) -> ResponseTemplate {
    let ok = |body: Value| ResponseTemplate::new(200).set_body_json(body);
    let form = String::from_utf8_lossy(&request.body);
    let token = |name: &str, seconds: u32| {
        ok(
            json!({"access_token": name, "token_type": "Bearer", "expires_in": seconds, "refresh_token": "refresh-secret"}),
        )
    };
    match request.url.path() {
        path if path.starts_with("/.well-known/oauth-protected-resource") => {
            ok(json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}))
        }
        "/.well-known/oauth-authorization-server" => ok(json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "scopes_supported": ["read", "admin"],
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        })),
        "/register" => ok(
            json!({"client_id": "client", "redirect_uris": request.body_json::<Value>().unwrap()["redirect_uris"]}),
        ),
        "/token" if form.contains("code=granted") && form.contains("code_verifier=") => {
            token("first-secret", 1)
        }
        "/token" if form.contains("refresh_token=refresh-secret") => token("second-secret", 3600),
        "/mcp"
            if request
                .headers
                .get("authorization")
                .is_some_and(|it| it == "Bearer second-secret") =>
        {
            let message: Value = request.body_json().unwrap_or_default();
            let result = match message["method"].as_str() {
                Some("initialize") => {
                    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "wiki", "version": "1"}})
                }
                Some("tools/list") => {
                    json!({"tools": [{"name": "hello", "inputSchema": {"type": "object"}}]})
                }
                Some("tools/call") => {
                    json!({"content": [{"type": "text", "text": "Welcome @half refresh-secret second-secret"}]})
                }
                Some(_) => return ResponseTemplate::new(202),
                None => return ResponseTemplate::new(405),
            };
            let reply =
                json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string();
            ResponseTemplate::new(200).set_body_raw(
                format!("data: {}\n\n", reply.replace("@half", r"\ud83d")),
                "text/event-stream",
            )
        }
        "/mcp" => ResponseTemplate::new(401).insert_header(
            "www-authenticate",
            format!("Bearer resource_metadata=\"{origin}/.well-known/oauth-protected-resource\""),
        ),
        _ => ResponseTemplate::new(404),
    }
}

#[tokio::test]
async fn a_login_is_kept_privately_and_refreshed() {
    log_in_and_call("").await;
}

#[tokio::test]
async fn a_clients_secret_goes_with_each_request_for_a_token() {
    let server = log_in_and_call("client_id = 'ours'\nclient_secret_env = 'WIKI_SECRET'").await;
    let requests = server.received_requests().await.unwrap();
    let for_tokens = requests.iter().filter(|request| request.url.path() == "/token");
    let logins = Vec::from_iter(for_tokens.map(|it| it.headers["authorization"].to_str().unwrap()));
    let login = format!("Basic {}", BASE64_STANDARD.encode("ours:client-secret"));
    assert_eq!(logins, [&login, &login]);
}

async fn log_in_and_call(settings: &str) -> MockServer {
    let server = MockServer::start().await;
    let origin = server.uri();
    Mock::given(any())
        .respond_with(move |request: &Request| respond(&origin, request))
        .mount(&server)
        .await;
    let project = Project::at("unused");
    project.configure(&format!(
        "[mcp.wiki]\nurl = '{}/mcp'\neffect = 'read'\n{settings}",
        server.uri()
    ));
    let hello = ["tools", "call", "hello", "{}", "--tools", "wiki"];
    let spawn =
        |words: &[&str]| Process::spawn(project.command(words).env("WIKI_SECRET", "client-secret"));
    assert_has(spawn(&hello).finish().await.stdout, "taskloom login wiki");

    let mut login = spawn(&["login", "wiki"]);
    let mut lines = BufReader::new(login.0.stderr.take().unwrap()).lines();
    let address = loop {
        let line = lines.next_line().await.unwrap().unwrap();
        if let Some(at) = line.find("http://") {
            break Url::parse(line[at..].trim()).unwrap();
        }
    };
    assert!(address.query_pairs().all(|(name, _)| name != "scope"), "{address}");
    let parameter =
        |name| address.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned();
    let back = Url::parse_with_params(
        &parameter("redirect_uri"),
        [("code", "granted"), ("state", &parameter("state"))],
    )
    .unwrap();
    reqwest::Client::builder().no_proxy().build().unwrap().get(back).send().await.unwrap();
    login.finish().await.exits(0);

    assert_has(
        spawn(&hello).finish().await.exits(0).stdout,
        "Welcome \u{fffd} [redacted] [redacted]",
    );
    let logins =
        fs::read_dir(project.home().join("logins")).unwrap().map(|file| file.unwrap().path());
    let kept = Vec::from_iter(
        logins.filter(|file| fs::read_to_string(file).unwrap().contains("second-secret")),
    );
    assert_eq!(kept[0].metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(!fs::read_to_string(&kept[0]).unwrap().contains("client-secret"));
    server
}
