//! Servers that others wrote, as `.ci/install.sh` installs them.

use std::process::Command;

use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "needs mcp-server-filesystem"]
async fn the_filesystem_server_writes_reads_and_reports_errors() {
    let folder = Folder::new();
    let toolbox = folder.toolbox("mcp.fs.command = ['mcp-server-filesystem', '.']");
    let path = folder.path("work/note.txt");
    assert_fails(&call(&toolbox, "fs", "read_text_file", json!({"path": path})).await, "ENOENT");
    success(call(&toolbox, "fs", "write_file", json!({"path": path, "content": "用户"})).await);
    assert_eq!(folder.read("work/note.txt"), "用户");
    assert_eq!(
        success(call(&toolbox, "fs", "read_text_file", json!({"path": path})).await),
        "用户"
    );
    toolbox.shutdown().await;
}

#[tokio::test]
#[ignore = "needs mcp-server-everything"]
async fn the_everything_server_gives_text_images_and_links() {
    let folder = Folder::new();
    let toolbox = folder.toolbox("mcp.all.command = ['mcp-server-everything']");
    for (tool, arguments, expected) in [
        ("echo", json!({"message": "marker"}), "marker"),
        ("get-sum", json!({"a": 40, "b": 2}), "42"),
        ("get-tiny-image", json!({}), "[Attached as an image: image from get-tiny-image]"),
        ("get-resource-links", json!({"count": 1}), "[link to "),
    ] {
        let text = success(call(&toolbox, "all", tool, arguments).await);
        assert!(text.contains(expected), "{text}");
    }
    toolbox.shutdown().await;
}

#[tokio::test]
#[ignore = "needs mcp-server-git and git"]
async fn the_git_server_sees_the_working_folder() {
    let folder = Folder::new();
    folder.write("work/draft.txt", "");
    let init = Command::new("git").args(["init", "--quiet"]).arg(folder.path("work")).status();
    assert!(init.unwrap().success());
    let toolbox = folder.toolbox("mcp.git.command = ['mcp-server-git']");
    let status = success(call(&toolbox, "git", "git_status", json!({"repo_path": "."})).await);
    assert!(status.contains("draft.txt"), "{status}");
    toolbox.shutdown().await;
}
