//! A reply's schema that the server refuses.

use serde_json::{Value, json};
use wiremock::Request;

use crate::support::*;

#[tokio::test]
async fn a_refused_schema_is_wrapped_or_left_out_and_costs_no_other() {
    let server = Server::start(|request: &Request| {
        let schema = body(request)["response_format"]["json_schema"]["schema"].take();
        if schema["type"] == "array" {
            refuses(
                400,
                "Invalid schema for response_format 'reply': schema must be of type object",
            )
        } else if mentions(request, "oneOf") {
            refuses(400, "Invalid schema for response_format 'reply': 'oneOf' is not permitted")
        } else if schema["properties"]["value"].is_object() {
            says(r#"{"value": [9007199254740993]}"#)
        } else {
            says(r#"{"value": 1}"#)
        }
    })
    .await;
    let model = server.model("");
    let ask = async |schema: Value| {
        let messages = question();
        let mut request = request(&messages, &[]);
        request.schema = Some(&schema);
        let (reply, heard) = listen(&model, request).await;
        assert_eq!(heard.pieces.concat(), reply.unwrap().turn.text);
        (heard.pieces.concat(), server.last_body().await["response_format"]["type"].take())
    };

    assert_eq!(
        ask(json!({"type": "array"})).await,
        ("[9007199254740993]".into(), json!("json_schema"))
    );
    assert_eq!(ask(json!({"type": "object", "oneOf": []})).await.1, "json_object");
    assert_eq!(
        ask(json!({"type": "object"})).await,
        (r#"{"value": 1}"#.into(), json!("json_schema"))
    );
    assert_eq!(server.requests().await.len(), 5);
}

#[tokio::test]
async fn a_schema_that_requires_all_its_fields_is_strict_unless_that_is_refused() {
    let server = Server::start(|request: &Request| match mentions(request, r#""strict":true"#) {
        true if mentions(request, "6'") => {
            refuses(400, "Invalid schema for response_format: ' is not allowed (strict=true)")
        }
        _ => says("{}"),
    })
    .await;
    let model = server.model("");
    let strict = async |required: Value, option: &str| {
        let field = json!({"anyOf": [{"type": "string", "enum": [option]}, {"type": "null"}]});
        let schema = json!({"type": "object", "properties": {"a": field}, "required": required, "additionalProperties": false});
        let messages = question();
        let mut request = request(&messages, &[]);
        request.schema = Some(&schema);
        model.complete(request).await.unwrap();
        let sent = server.last_body().await["response_format"]["json_schema"].take();
        assert_eq!(sent["schema"], schema);
        sent["strict"] == true
    };

    assert!(!strict(json!(["a"]), "6'").await);
    assert!(strict(json!(["a"]), "2 m").await);
    assert!(!strict(json!([]), "2 m").await);
}
