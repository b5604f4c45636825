//! No process outlives its call, and none can block one.

use std::{env, process::Stdio};

use serde_json::json;
use taskloom_folder::Surroundings;

use crate::support::*;

pub const UNCONFINED: &str = "shell.sandbox = 'none'";

pub async fn assert_a_cancel_leaves_nothing(config: &str) {
    let folder = Folder::new();
    let (toolbox, mut lifeline) = (folder.toolbox(config), Lifeline::new(&folder.path("work")));
    let script = format!("{START_GRANDCHILD}; wait");
    tokio::select! {
        output = run_command(&toolbox, &script) => panic!("ended early: {output:?}"),
        () = lifeline.held() => {}
    }
    lifeline.assert_released().await;
}

/// The calling test runs twice: once to kill, and once, in another process, to be killed.
pub async fn assert_a_kill_leaves_nothing(config: &str) {
    if let Some(workdir) = env::var_os("VICTIM_WORKDIR") {
        let surroundings = Surroundings { workdir: workdir.into(), ..Surroundings::default() };
        let toolbox =
            taskloom_tools::toolbox(&toml::from_str(config).unwrap(), surroundings, Vec::new());
        let output = run_command(&toolbox.unwrap(), &format!("{START_GRANDCHILD}; wait")).await;
        panic!("ended early: {output:?}");
    }
    let folder = Folder::new();
    let mut lifeline = Lifeline::new(&folder.path("work"));
    let mut command = this_test_again();
    command.env("VICTIM_WORKDIR", folder.path("work")).stdout(Stdio::null());
    let mut victim = tokio::process::Command::from(command).kill_on_drop(true).spawn().unwrap();
    lifeline.held().await;
    victim.kill().await.unwrap();
    lifeline.assert_released().await;
}

#[tokio::test]
async fn a_cancel_leaves_no_grandchild() {
    assert_a_cancel_leaves_nothing(UNCONFINED).await;
}

#[tokio::test]
async fn a_kill_of_the_owner_leaves_no_grandchild() {
    assert_a_kill_leaves_nothing(UNCONFINED).await;
}

#[tokio::test]
async fn a_timeout_keeps_the_output_and_leaves_no_grandchild() {
    let folder = Folder::new();
    let lifeline = Lifeline::new(&folder.path("work"));
    let toolbox =
        folder.program(&format!("echo so far; {START_GRANDCHILD}; wait"), "timeout_s = 2");
    assert_fails(&run_job(&toolbox).await, "timed out after 2s and was stopped:\nso far");
    lifeline.assert_released().await;
}

#[tokio::test]
async fn a_background_process_that_holds_the_pipe_ends_with_the_call() {
    let folder = Folder::new();
    let lifeline = Lifeline::new(&folder.path("work"));
    let toolbox = folder.program(&format!("{START_GRANDCHILD}; echo done"), "");
    assert_eq!(success(run_job(&toolbox).await), "done");
    lifeline.assert_released().await;
}

#[tokio::test]
async fn a_large_input_blocks_neither_a_program_that_ignores_it_nor_one_that_echoes_it() {
    let arguments = json!({"text": "用户🙂".repeat(100_000)});
    let folder = Folder::new();
    let ignored = call(&folder.program("echo fine", ""), "job", "job", arguments.clone()).await;
    assert_eq!(success(ignored), "fine");
    let echoed =
        call(&folder.program("tee /dev/stderr", ""), "job", "job", arguments.clone()).await;
    assert!(success(echoed) == serde_json::to_string(&arguments).unwrap());
}

#[tokio::test]
async fn endless_output_is_stopped() {
    let folder = Folder::new();
    assert_fails(&run_job(&folder.program("yes >&2", "")).await, "printed over 256 MiB");
}

#[tokio::test]
async fn a_death_by_signal_names_the_signal() {
    let folder = Folder::new();
    assert_fails(&run_job(&folder.program("kill -s KILL $$", "")).await, "SIGKILL");
}
