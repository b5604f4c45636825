use serde_json::{Value, json};
use taskloom_plan::{Catalog, MAX_TASKS, draw, from_text, validate};
use taskloom_protocol::{Plan, TaskSpec};

use crate::{assert_refused, plan};

#[test]
fn each_defect_is_named_with_its_task() {
    let call = json!({"tool": "calculater"});
    let cases = [
        (json!([]), "no tasks"),
        (json!([{"id": "a.0"}]), "task `a.0`: an id is letters"),
        (json!([{"id": "\u{1b}[2J"}]), "task ` [2J`"),
        (json!([{"id": "item"}]), "reserved"),
        (json!([{"id": "a"}, {"id": "a"}]), "task `a`: duplicate id, in tasks 1 and 2"),
        (json!([{"id": "find"}, {"id": "b", "depends_on": ["fnd"]}]), "did you mean `find`?"),
        (json!([{"id": "a", "depends_on": ["a"]}]), "cycle: a -> a"),
        (json!([{"id": "a", "tools": ["maths"]}]), "group `maths`; did you mean `math`?"),
        (json!([{"id": "a", "tools": ["web"]}]), "expected one of `math`, `read`"),
        (json!([{"id": "a", "call": call}]), "did you mean `calculator`?"),
        (json!([{"id": "a", "call": call, "instruction": "x"}]), "both"),
        (json!([{"id": "a", "instruction": " "}]), "needs an `instruction` or a `call`"),
        (json!([{"id": "a", "require_tool": true}]), "needs `tools`"),
        (json!([{"id": "a", "max_steps": 0}]), "`max_steps`"),
        (json!([{"id": "a", "estimate_s": -1}]), "`estimate_s`"),
        (json!([{"id": "a", "check": {"command": ""}}]), "`check` is empty"),
        (json!([{"id": "a", "output_schema": {"type": "text"}}]), "`output_schema/type`"),
        (json!([{"id": "a", "output_schema": {"$ref": "#/absent"}}]), "not valid JSON Schema"),
        (json!([{"id": "a"}, {"id": "b", "for_each": "${a}"}]), "a task in `depends_on`"),
        (json!([{"id": "a", "for_each": "each of ${b}"}]), "exactly one reference"),
    ];
    let catalog = Catalog {
        agents: Default::default(),
        groups: ["math".into(), "read".into()].into(),
        tools: Some(["calculator".into()].into()),
    };
    for (tasks, expected) in cases {
        assert_refused(validate(&plan(tasks), Some(&catalog)), expected);
    }
}

#[test]
fn what_is_not_known_yet_passes() {
    let plan = plan(json!([
        {"id": "汇总", "depends_on": ["b", "b"], "instruction": "${HOME} ${item} ${inputs.x}"},
        {"id": "b", "call": {"tool": "later"}},
    ]));
    validate(&plan, Some(&Catalog::default())).unwrap();
}

#[test]
fn a_cycle_is_shown_without_the_tasks_around_it() {
    let plan = plan(json!([
        {"id": "last", "depends_on": ["b"]},
        {"id": "a", "depends_on": ["first", "b"]},
        {"id": "b", "depends_on": ["c"]},
        {"id": "c", "depends_on": ["a"]},
        {"id": "first"},
    ]));
    assert_refused(validate(&plan, None), "cycle: a -> b -> c -> a (");
}

#[test]
fn references_are_checked_against_schemas() {
    let schema = json!({
        "type": "object",
        "properties": {
            "files": {"type": "array", "items": {"$ref": "#/$defs/file"}},
            "total": {"type": "number"},
            "either": {"anyOf": [{"type": "array"}, {"type": "object"}]},
        },
        "$defs": {"file": {"type": "object", "properties": {"path": {"type": "string"}}}},
    });
    let with = |mut task: Value| {
        task["id"] = "use".into();
        task["depends_on"] = json!(["one", "many", "text"]);
        let many = json!({"id": "many", "depends_on": ["text"], "for_each": "${text}", "output_schema": schema});
        let tasks = json!([{"id": "one", "output_schema": schema}, {"id": "text"}, many, task]);
        validate(&plan(tasks), None)
    };
    let sound = "${one.files[0].path} ${many.1.total} ${one.either.x} ${text.x} ${item.path}";
    with(json!({"for_each": "${one.files}", "instruction": sound})).unwrap();
    for (task, expected) in [
        (
            json!({"instruction": "${one.file}"}),
            "`${one.file}`: unknown field `file`; did you mean",
        ),
        (json!({"instruction": "${many.total}"}), "gives a list"),
        (json!({"check": {"command": "ls ${many.0.size}"}}), "unknown field `size`"),
        (json!({"call": {"tool": "t", "arguments": {"a": ["${one.total.x}"]}}}), "no field `x`"),
        (json!({"for_each": "${one.total}"}), "is not an array"),
        (json!({"for_each": "${one.files}", "instruction": "${item.name}"}), "field `name`"),
    ] {
        assert_refused(with(task), expected);
    }
}

#[test]
fn references_to_inputs_are_checked_once_any_is_declared() {
    let with = |goal, id, instruction| {
        let tasks = json!([{"id": id, "instruction": instruction}]);
        from_text(&json!({"goal": goal, "inputs": {"city": {}}, "tasks": tasks}).to_string())
    };
    with("${inputs.city}", "a", "${inputs.city}").unwrap();
    assert_refused(with("${inputs.cty}", "a", "x"), "goal: `${inputs.cty}`: unknown input");
    assert_refused(with("", "a", "${inputs.cty}"), "did you mean `city`?");
    assert_refused(with("", "inputs", "x"), "reserved");
}

#[test]
fn a_chain_of_100_000_tasks_is_checked_and_drawn_without_recursion() {
    let mut tasks: Vec<_> = (0..100_000).map(|n| TaskSpec::new(format!("t{n}"), "x")).collect();
    for n in 1..tasks.len() {
        tasks[n].depends_on = vec![tasks[n - 1].id.clone()];
    }
    let mut plan = Plan::new("", tasks);
    validate(&plan, None).unwrap();
    assert!(draw::text(&plan).ends_with("t99998 -> t99999\n"));

    plan.tasks[0].depends_on.push("t99999".into());
    assert_refused(validate(&plan, None), "t2 -> t1 -> t0 (");
    plan.tasks.resize(MAX_TASKS + 1, TaskSpec::new("a", ""));
    assert_refused(validate(&plan, None), "the limit is 200000");
}
