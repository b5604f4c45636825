//! The real sandbox with the user's own tools: a virtual environment, and git.

use std::{env, fs};

use serde_json::{Value, json};
use taskloom_testkit::Reply;

use crate::harness::{Output, Process, Project, assert_has, role, script};

async fn outside(project: &Project, script: &str) -> String {
    Process::spawn(&mut project.program("sh", &["-ec", script])).finish().await.exits(0).stdout
}

async fn call(
    project: &Project,
    tool: &str,
    arguments: Value,
    variables: &[(&str, String)],
) -> Output {
    let arguments = arguments.to_string();
    let mut command = project.command(&[
        "tools",
        "call",
        tool,
        &arguments,
        "--tools",
        "shell,git",
        "--allow",
        "shell,git",
    ]);
    Process::spawn(command.envs(variables.iter().cloned())).finish().await
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn the_active_environment_is_readable_and_the_home_around_it_is_not() {
    let project = Project::at("unused");
    let script = r#"mkdir -p "$HOME"; echo hunter2 > "$HOME/notes.txt"; python3 -m venv --without-pip "$HOME/env"
        echo 'ANSWER = 42' > "$(echo "$HOME"/env/lib/python*/site-packages)/mine.py""#;
    outside(&project, script).await;
    let environment = project.outside("user/env").display().to_string();
    let active = [
        ("PATH", format!("{environment}/bin:{}", env::var("PATH").unwrap())),
        ("VIRTUAL_ENV", environment),
    ];
    let run = async |command: String| {
        call(&project, "run_command", json!({"command": command}), &active).await
    };

    assert_has(
        run("python -c 'import mine; print(mine.ANSWER)'".into()).await.exits(0).stdout,
        "42",
    );
    let hidden = run(format!("cat {}", project.outside("user/notes.txt").display())).await.exits(1);
    let said = hidden.stdout + &hidden.stderr;
    assert!(!said.contains("hunter2") && said.contains("read_paths"), "{said}");
}

#[tokio::test]
#[ignore = "needs bubblewrap and git"]
async fn git_works_in_a_linked_worktree_and_a_commit_runs_no_hook() {
    let project = Project::at("unused");
    let script = r#"mkdir -p "$HOME"; git config --global user.name Ada; git config --global user.email ada@example.org
        git init -q ../main; cd ../main; git commit -q --allow-empty -m first; git worktree add -q ../work
        printf '#!/bin/sh\nexit 1\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"#;
    outside(&project, script).await;
    project.write("a.txt", "new").write("b.txt", "not this");
    let run =
        async |command: &str| call(&project, "run_command", json!({"command": command}), &[]).await;

    assert_has(run("git log --oneline").await.exits(0).stdout, "first");
    run("git config core.hooksPath .").await.exits(1);
    call(&project, "commit_changes", json!({"message": "-m $(second)", "paths": ["a.txt"]}), &[])
        .await
        .exits(0);

    assert_eq!(
        outside(&project, "git log -1 --format='%an: %s'; git status --short").await,
        "Ada: -m $(second)\n?? b.txt\n"
    );
    assert!(
        !fs::read_to_string(project.outside("main/.git/config")).unwrap().contains("hooksPath")
    );
}

#[tokio::test]
async fn the_planner_is_told_which_libraries_python_has() {
    let model = script().on(role("planner"), Reply::error(400, "enough")).start().await;
    let project = Project::new(&model);
    let environment = project.outside("env");
    let plan = async || {
        let mut command = project.command(&["plan", "Draw it"]);
        Process::spawn(command.env("PATH", environment.join("bin"))).finish().await;
        model.requests().pop().unwrap().system()
    };
    assert_has(plan().await, "there is no python3");

    for file in ["bin/python3", "pyvenv.cfg", "lib/python3.13/site-packages/pip/a.py"] {
        project.write(environment.join(file), "");
    }
    assert_has(plan().await, "python3 has no library for charts");

    project.write(environment.join("lib/python3.13/site-packages/matplotlib/a.py"), "");
    assert_has(plan().await, "python3 can import matplotlib)");
}
