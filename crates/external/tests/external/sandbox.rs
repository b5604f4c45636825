//! The real sandbox, on files and a server that each test sets up.

use std::{env, net::TcpListener, os::unix::fs::symlink};

use taskloom_folder::Surroundings;

use crate::{processes, support::*};

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn only_the_working_folder_keeps_what_is_written() {
    let folder = Folder::new();
    folder.write("outside.txt", "mine");
    symlink(folder.path("outside.txt"), folder.path("work/link")).unwrap();
    let toolbox = folder.toolbox("");

    assert_fails(&run_command(&toolbox, "cat ../outside.txt || cat link").await, "No such file");
    let script = "echo a > kept; echo b > /tmp/scratch; echo c > link; cat /tmp/scratch >> kept";
    success(run_command(&toolbox, script).await);
    assert_eq!(
        (folder.read("work/kept"), folder.read("outside.txt")),
        ("a\nb\n".into(), "mine".into())
    );
    assert_fails(&run_command(&toolbox, "cat /tmp/scratch").await, "No such file");
    assert_fails(&run_command(&toolbox, "mkdir /output").await, "Read-only file system");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn repositories_and_manifests_are_read_but_not_written() {
    let folder = Folder::new();
    folder.write("work/tools/script.sh", "");
    let toolbox = folder.toolbox("tool_dirs = ['work/tools']");
    for file in [".git/HEAD", "vendor/lib/.git/HEAD", "tools/script.sh"] {
        folder.write(&format!("work/{file}"), "before");
        assert_eq!(success(run_command(&toolbox, &format!("cat {file}")).await), "before");
        assert_fails(&run_command(&toolbox, &format!("echo after > {file}")).await, "Read-only");
    }
    assert_fails(&run_command(&toolbox, "mv .git old").await, "busy");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn keys_and_our_own_files_are_neither_read_nor_written() {
    let folder = Folder::new();
    let files = [".env", "app/.env.local", "certs/server.key", "taskloom.toml", "state/home/db"];
    files.iter().for_each(|file| folder.write(&format!("work/{file}"), "marker"));
    folder.write("work/notes.txt", "marker");
    let toolbox = folder.toolbox("");

    assert_eq!(success(run_command(&toolbox, "grep -rls marker .; true").await), "./notes.txt");
    for file in files {
        assert!(!run_command(&toolbox, &format!("echo changed > {file}")).await.ok, "{file}");
        assert_eq!(folder.read(&format!("work/{file}")), "marker");
    }
    assert_fails(&run_command(&toolbox, "mv state old").await, "busy");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_command_sees_no_key_file_that_the_file_tools_refuse_however_deep_it_lies() {
    let folder = Folder::new();
    let keys = ".git/config lib/.git/modules/a/config venv/.env node_modules/a/b/.npmrc .secrets \
        credentials.json gcp-credentials.json Secrets.YAML .kube/config .bash_history .env~ .env-prod \
        .docker/config.json .config/gh/hosts.yml terraform.tfstate.backup id_ed25519_work many/z/.env";
    let others = "./.env.example ./credentials.py ./secrets.md ./venv/cacert.pem";
    for file in keys.split_whitespace().chain(others.split(' ')) {
        folder.write(&format!("work/{file}"), "marker");
    }
    (0..21_000).for_each(|number| folder.write(&format!("work/many/{number}"), ""));
    let toolbox = folder.toolbox("");

    let seen = success(run_command(&toolbox, "grep -rls marker . | LC_ALL=C sort | xargs").await);

    assert_eq!(seen, others);
    assert!(keys.split_whitespace().all(|file| toolbox.files().is_off_limits(file)));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_rules_for_files_apply_to_commands_too() {
    let folder = Folder::new();
    for file in ["payroll/may.csv", "public.pem", ".env/bin/activate", ".aws/credentials"] {
        folder.write(&format!("work/{file}"), "marker");
    }
    let toolbox = folder.toolbox("files = { deny = ['payroll/'], allow = ['public.pem'] }");
    let seen = success(run_command(&toolbox, "grep -rl marker . | LC_ALL=C sort").await);
    assert_eq!(seen, "./.env/bin/activate\n./public.pem");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_home_folder_is_hidden_even_inside_the_working_folder() {
    let Some(workdir) = env::var_os("WORKDIR_WITH_HOME") else {
        let folder = Folder::new();
        folder.write("work/me/diary", "marker");
        folder.write("work/notes", "marker");
        let mut again = this_test_again();
        again.env("WORKDIR_WITH_HOME", folder.path("work")).env("HOME", folder.path("work/me"));
        let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
        return assert!(report.contains("1 passed"), "{report}");
    };
    let surroundings = Surroundings { workdir: workdir.into(), ..Default::default() };
    let toolbox = taskloom_tools::toolbox(&Default::default(), surroundings, vec![]).unwrap();
    assert_eq!(success(run_command(&toolbox, "grep -rl marker .").await), "./notes");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_listed_path_can_be_read_and_not_written() {
    let folder = Folder::new();
    folder.write("sdk-1.2/version", "1.2");
    symlink("sdk-1.2", folder.path("sdk")).unwrap();
    let toolbox = folder.toolbox("shell.read_paths = ['sdk']");
    assert_eq!(success(run_command(&toolbox, "cat ../sdk/version").await), "1.2");
    assert_fails(&run_command(&toolbox, "touch ../sdk/version").await, "Read-only");

    let misspelt = folder.toolbox("shell.read_paths = ['skd']");
    assert_fails(&run_command(&misspelt, "true").await, "read_paths lists");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_command_has_a_clean_environment_and_no_privileges() {
    let folder = Folder::new();
    let toolbox = folder.toolbox("shell.env.MODE = 'ci'");
    let script = "echo ${CARGO_PKG_NAME-unset} $MODE $HOME $(grep CapEff /proc/self/status)";
    let text = success(run_command(&toolbox, script).await);
    assert_eq!(text, "unset ci /tmp CapEff: 0000000000000000");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn there_is_no_network_unless_it_is_configured() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let folder = Folder::new();
    assert_fails(&run_command(&folder.toolbox(""), &connect).await, "Connection refused");
    success(run_command(&folder.toolbox("shell.network = true"), &connect).await);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_daemon_ends_with_the_call() {
    let folder = Folder::new();
    let lifeline = Lifeline::new(&folder.path("work"));
    let script = "exec 9>lifeline; setsid --fork sleep 600; exit 4";
    assert_fails(&run_command(&folder.toolbox(""), script).await, "exited with code 4");
    lifeline.assert_released().await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_cancel_empties_the_sandbox() {
    processes::assert_a_cancel_leaves_nothing("").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_kill_of_the_owner_empties_the_sandbox() {
    processes::assert_a_kill_leaves_nothing("").await;
}
