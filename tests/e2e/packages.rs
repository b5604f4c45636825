//! The archive and the wheel, installed where there is no Rust. `TASKLOOM_TEST_BINARY` names another
//! binary to pack, such as a release build.

use std::{env, process::Command};

use serde_json::{Value, json};
use taskloom_testkit::Reply;

use crate::{
    examples::copy,
    harness::{Output, Process, Project, assert_has, role, script},
    tutorial::read_contract,
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs `script` with the caller's environment, in which Python finds its packages.
fn install(project: &Project, script: &str) {
    let binary = env::var("TASKLOOM_TEST_BINARY");
    let mut shell = Command::new("sh");
    shell.args(["-ec", script, ROOT]).current_dir(project.outside(""));
    shell.env("TASKLOOM_BIN", binary.as_deref().unwrap_or(env!("CARGO_BIN_EXE_taskloom")));
    assert!(shell.status().unwrap().success());
}

/// Runs `line` with `folder` as all of `PATH`.
async fn run_from(project: &Project, folder: &str, line: &str) -> Output {
    let mut shell = project.program("/bin/sh", &["-c", line]);
    Process::spawn(shell.env("PATH", project.outside(folder))).finish().await.exits(0)
}

#[tokio::test]
#[ignore = "needs python3 with venv, and PyPI"]
async fn the_archive_runs_a_plan_and_the_wheel_gives_python_typed_rows() {
    let plan = include_str!("../../examples/contracts/plan.toml");
    let mut plan: Value = toml::from_str(plan).unwrap();
    plan["tasks"][0]["table"]["save"] = "contracts.jsonl".into();
    let model = script()
        .on(role("planner"), Reply::json(json!({"tasks": plan["tasks"]})))
        .on_fn(role("executor"), read_contract)
        .start()
        .await;
    let project = Project::new(&model);
    copy(&project, "examples/contracts".as_ref());
    copy(&project, "examples/python".as_ref());

    install(
        &project,
        r#""$0/scripts/package.sh" dist
        mkdir unpacked && tar -xzf dist/*.tar.gz -C unpacked --strip-components 1
        python3 -m venv venv && venv/bin/pip install --quiet --no-index dist/*.whl"#,
    );

    let line = "cd examples/contracts && taskloom run --plan plan.toml --workdir data --allow write \
                --no-memory && taskloom rows last terms";
    assert_has(run_from(&project, "unpacked", line).await.stdout, "New York");
    let line = "python examples/python/contracts.py examples/contracts/data";
    let row = "parties=['Cobalt Freight Ltd.', 'Dunmore Analytics Inc.'], law='New York')";
    assert_has(run_from(&project, "venv/bin", line).await.stdout, row);
}
