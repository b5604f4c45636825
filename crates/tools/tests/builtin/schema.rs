use serde_json::{Value, json};
use taskloom_tool::Schema;

fn check(field: &Value, value: &Value) -> Result<Value, String> {
    let schema = Schema::new(&json!({"type": "object", "properties": {"x": field}}))?;
    schema.check(json!({"x": value})).map(|checked| checked["x"].clone())
}

#[test]
fn values_are_coerced_to_the_type_that_the_schema_asks_for() {
    let integers = json!({"type": "array", "items": {"type": "integer"}});
    for (field, given, expected) in [
        (json!({"type": "integer"}), json!("10"), json!(10)),
        (json!({"type": "number"}), json!(" 1.5"), json!(1.5)),
        (json!({"type": "boolean"}), json!("True"), json!(true)),
        (json!({"type": "string"}), json!(1001), json!("1001")),
        (json!({"type": "string"}), json!(null), json!(null)),
        (json!({"type": ["string", "integer"]}), json!("10"), json!("10")),
        (json!({"anyOf": [{"type": "null"}, integers]}), json!(r#"["1", 2]"#), json!([1, 2])),
    ] {
        assert_eq!(check(&field, &given), Ok(expected), "{given} as {field}");
    }
}

#[test]
fn a_coercion_that_would_lose_or_guess_something_is_refused() {
    for (field, given) in [
        (json!({"type": "integer"}), json!("1.5")),
        (json!({"type": "integer"}), json!("007")),
        (json!({"type": "number"}), json!("123456789012345678901234567890")),
        (json!({"type": "integer", "maximum": 5}), json!("6")),
        (json!({"type": "boolean"}), json!(1)),
        (json!({"type": "string"}), json!(1.10)),
        (json!({"type": "array"}), json!("a, b")),
    ] {
        assert!(check(&field, &given).unwrap_err().starts_with("`x`: "), "{given} as {field}");
    }
}

#[test]
fn an_error_names_a_nested_field_and_stays_short() {
    let field = json!({"items": {"properties": {"n": {"type": "integer"}}}});
    let error = check(&field, &json!([{"n": 1}, {"n": "y".repeat(9_000)}])).unwrap_err();
    assert!(error.starts_with("`x.1.n`: ") && error.len() < 200, "{error}");
}

#[test]
fn an_invalid_schema_is_an_error() {
    assert!(Schema::new(&json!({"type": "text"})).is_err());
    assert!(Schema::new(&json!({"$ref": "#/$defs/absent"})).is_err());
}
