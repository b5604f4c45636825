//! What `run_command` does with or without bubblewrap.

use std::process::Command;

use taskloom_protocol::Effect;
use taskloom_tool::CallContext;

use crate::{processes::UNCONFINED, support::*};

#[tokio::test]
async fn nothing_runs_where_the_sandbox_is_missing() {
    let folder = Folder::new();
    let output = run_command(&folder.toolbox("shell.bubblewrap = 'absent'"), "touch ran").await;
    assert_fails(&output, "sandbox = \"none\"");
    assert!(!folder.path("work/ran").exists());
}

#[tokio::test]
async fn a_sandbox_that_cannot_start_is_told_from_a_command_that_fails() {
    let folder = Folder::new();
    folder.write("script", "#!/bin/sh\necho 'bwrap: no user namespaces' >&2; exit 1");
    // A file that this process wrote may still be open in another test's fork, and so cannot run.
    let mut install = Command::new("install");
    assert!(
        install.args(["script", "bwrap"]).current_dir(folder.path("")).status().unwrap().success()
    );
    let output = run_command(&folder.toolbox("shell.bubblewrap = 'bwrap'"), "true").await;
    assert_fails(&output, "there is no sandbox (bwrap: no user namespaces)");
}

#[tokio::test]
async fn a_command_is_a_write_that_asks_and_shows_itself() {
    let folder = Folder::new();
    for (config, preview) in [("", "ls *"), (UNCONFINED, "# with no sandbox\nls *")] {
        let scope = folder.toolbox(config).scope(&["shell".into()]).await.unwrap();
        let call = scope.admit("run_command", r#"{"command": "ls *"}"#).unwrap();
        assert_eq!((call.effect(), call.asks()), (Effect::Write, true));
        assert_eq!(call.preview(CallContext::default()).await, preview);
    }
}

#[tokio::test]
async fn a_failure_gives_the_code_and_both_streams() {
    let folder = Folder::new();
    let output = run_command(&folder.toolbox(UNCONFINED), "echo out; echo err >&2; exit 7").await;
    assert_fails(&output, "exited with code 7:\nout\n[standard error]\nerr");
}

#[tokio::test]
async fn long_output_keeps_its_start_and_its_end() {
    let folder = Folder::new();
    let toolbox = folder.toolbox(&format!("{UNCONFINED}\nshell.max_output_bytes = 14"));
    let text = success(run_command(&toolbox, "seq 100000").await);
    assert_eq!(text, "1\n2\n3\n4\n[… 588881 bytes left out …]\n100000");
}

#[tokio::test]
async fn a_command_that_reads_its_input_does_not_wait() {
    let folder = Folder::new();
    assert_eq!(success(run_command(&folder.toolbox(UNCONFINED), "cat; echo end").await), "end");
}
