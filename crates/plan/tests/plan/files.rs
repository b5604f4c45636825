use std::{fs, path::Path};

use serde_json::{Value, json};
use taskloom_plan::{MAX_BYTES, PlanError, from_text, json_schema, load, to_text};
use taskloom_protocol::Plan;

use crate::{assert_refused, plan};

const TOML: &str =
    "goal = \"\"\"\n比较\nquotes\"\"\"\n[[tasks]]\nid = 'a'\ninstruction = 'Read.'\n";
const JSON: &str = r#"{"$schema": "plan.schema.json", "goal": "比较\nquotes",
 "tasks": [{"id": "a", "instruction": "Read."}]}"#;

fn saved(name: &str, content: impl AsRef<[u8]>) -> Result<Plan, PlanError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    load(&path)
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let clean = from_text(JSON).unwrap();
    for (text, extension) in [(JSON, "JSON"), (TOML, "TOML")] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(saved(&format!("plan.{extension}"), &windows).unwrap(), clean);
        assert_eq!(saved("plan", text).unwrap(), clean);
        assert_eq!(saved("plan.txt", utf16).unwrap(), clean);
    }
}

#[test]
fn an_error_names_the_file_the_place_and_the_cause() {
    assert_refused(
        saved("p.toml", format!("{TOML}dependencies = []")),
        "p.toml: line 7, column 1: unknown key `dependencies`; did you mean `depends_on`?",
    );
    assert_refused(
        saved("p.json", JSON.replace("instruction", "instrucion")),
        "p.json: line 2, column 35: unknown key `instrucion`; did you mean `instruction`?",
    );
    assert_refused(saved("p.json", r#"{"goal": "比较" x"#), "line 1, column 15: expected `,`");
    assert_refused(saved("p.toml", b"\ngoal = 'caf\xe9'"), "line 2, column 12: not UTF-8");
    assert_refused(saved("p.toml", TOML.replace("'a'", "'a b'")), "p.toml: task `a b`: an id is");
    assert_refused(saved("p.toml", ""), "missing field `tasks`");
    assert_refused(load(Path::new("absent.toml")), "absent.toml: cannot read the plan");
}

#[test]
fn a_later_version_is_refused_before_its_keys_are() {
    assert_refused(from_text(r#"{"stages": [], "version": 2}"#), "version 2; upgrade");
    assert_refused(saved("p.toml", format!("version = 2\n{TOML}")), "version 2; upgrade");
    assert!(saved("p.toml", format!("version = 1\n{TOML}")).is_ok());
}

#[test]
fn a_file_past_a_limit_is_refused() {
    assert_refused(from_text(&" ".repeat(MAX_BYTES + 1)), "limited to 64 MiB");
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let json = |depth| format!(r#"{{"tasks": [{{"id": "a", "output_schema": {}"#, nested(depth));
    let toml = |depth| format!("{TOML}output_schema.const = {}", nested(depth));
    assert_refused(from_text(&json(100_000)), "recursion limit");
    assert_refused(saved("p.toml", toml(70)), "nested more than 64 deep");
    assert_refused(saved("p.toml", toml(100_000)), "line 7");
    let dotted = format!("{TOML}output_schema{} = 1", ".a".repeat(100_000));
    assert_refused(saved("p.toml", dotted), "recursion");
}

#[test]
fn an_unquoted_toml_date_is_text() {
    let text = "[[tasks]]\nid = 'a'\ncall = { tool = 't', arguments = { days = [2031-05-06] } }";
    let call = saved("p.toml", text).unwrap().tasks.remove(0).call.unwrap();
    assert_eq!(call.arguments["days"], json!(["2031-05-06"]));
}

#[test]
fn a_written_plan_loads_back_equal() {
    for argument in [json!([1, "\"\"\"\r\n\\", {"x": 0.5}]), json!({"none": null})] {
        let mut plan = plan(json!([
            {"id": "a", "call": {"tool": "t", "arguments": {"x": argument}}, "estimate_s": 2.0},
            {"id": "b", "depends_on": ["a"], "for_each": "${a}", "check": {"rubric": "Good."},
             "output_schema": {"type": "object", "properties": {}}, "optional": true},
        ]));
        plan.inputs = serde_json::from_value(json!({"n": {"default": 3}, "who": {}})).unwrap();
        for name in ["p.toml", "p.json", "p"] {
            let text = to_text(&plan, Path::new(name));
            assert_eq!(text.contains("[[tasks]]"), name == "p.toml" && argument.is_array());
            assert_eq!(saved(name, text).unwrap(), plan);
        }
    }
}

#[test]
fn the_published_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/plan.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, format!("{:#}\n", json_schema())).unwrap();
    }
    let published: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert_eq!(published, json_schema(), "run this test with UPDATE_SCHEMA=1");

    let accepts = |text: &str| jsonschema::is_valid(&published, &text.parse().unwrap());
    assert!(accepts(JSON) && !accepts(&JSON.replace("goal", "aim")));
}
