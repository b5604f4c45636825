//! What is off limits stays so, however it is spelled or reached.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use taskloom_testkit::{Reply, Script};

use crate::{
    harness::{Output, Process, Project, assert_has, executor, role},
    mcp_server::McpClient,
};

fn denying(patterns: &str) -> Project {
    let project = Project::at("unused");
    project.configure(&format!("[files]\ndeny = [{patterns}]")).write("open.txt", "PUBLIC");
    project
}

async fn call(project: &Project, folder: &str, tool: &str, arguments: Value) -> Output {
    project.taskloom(&["tools", "--workdir", folder, "call", tool, &arguments.to_string()]).await
}

async fn search(project: &Project, folder: &str) -> String {
    call(project, folder, "search_files", json!({"pattern": "SALARY|PUBLIC"})).await.stdout
}

async fn shell(project: &Project, command: &str) -> String {
    call(project, ".", "run_command", json!({"command": command})).await.stdout
}

#[track_caller]
fn assert_only_public(told: &str, case: &str) {
    assert!(told.contains("PUBLIC") && !told.contains("SALARY"), "{case}: {told}");
}

#[tokio::test]
async fn a_pattern_holds_however_it_is_spelled_and_wherever_the_run_works() {
    for (pattern, file) in [
        ("./hr/pay.txt", "hr/pay.txt"),
        ("/hr", "hr/pay.txt"),
        ("hr/", "hr/deep/pay.txt"),
        ("WORK/hr/pay.txt", "hr/pay.txt"),
        ("~/hr/*.txt", "hr/pay.txt"),
        ("../work/hr", "hr/pay.txt"),
        (r"hr\pay.txt", "hr/pay.txt"),
        (r".\hr\", "hr/pay.txt"),
        ("hr/cafe\u{301}.txt", "hr/caf\u{e9}.txt"),
        ("hr/caf\u{e9}.txt", "hr/cafe\u{301}.txt"),
    ] {
        let project = denying("");
        symlink("work", project.outside("user")).unwrap();
        let pattern = pattern.replace("WORK", project.workdir().to_str().unwrap());
        project.configure(&format!("[files]\ndeny = ['{pattern}']")).write(file, "SALARY");

        assert_only_public(&search(&project, ".").await, &pattern);
        if !pattern.starts_with("..") {
            assert_only_public(&search(&project, "..").await, &pattern);
            let from_inside = call(&project, "hr", "read_file", json!({"path": file[3..]})).await;
            assert_has(from_inside.stdout, "off limits");
        }
    }
}

#[tokio::test]
async fn an_exception_reaches_no_further_than_it_says() {
    let project = denying("");
    project.configure("[files]\nallow = ['./a.key']");
    project.write("open.txt", "").write("a.key", "PUBLIC").write("sub/a.key", "SALARY");
    assert_only_public(&search(&project, ".").await, "");
}

fn with_links_and_copies() -> Project {
    let project = denying("'hr/', 'pay.csv'");
    let files = "data/people/a.txt,conf/prod.txt,pay.csv.edited-1,pay (1).csv,Copy of pay.csv,\
        credentials (1).json,credentials - Copy (2).json,credentials copy.json,token.json.1.bak,\
        bare/config";
    files.split(',').for_each(|file| _ = project.write(file, "SALARY"));
    project.write("bare/HEAD", "").write("bare/objects/x", "");
    for (target, link) in [("data/people", "hr"), ("conf/prod.txt", ".env"), ("hr", "staff")] {
        symlink(target, project.workdir().join(link)).unwrap();
    }
    project
}

#[tokio::test]
async fn what_a_denied_link_leads_to_is_denied_and_so_is_a_copy() {
    let project = with_links_and_copies();
    assert_only_public(&search(&project, ".").await, "");
    let from_inside = call(&project, "hr", "read_file", json!({"path": "a.txt"})).await;
    assert_has(from_inside.stdout, "off limits");
    for path in ["hr/a.txt", "staff/a.txt", "data/people/a.txt", "conf/prod.txt"] {
        assert_has(
            call(&project, ".", "read_file", json!({"path": path})).await.stdout,
            "off limits",
        );
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn also_to_a_command_and_in_the_paths_that_it_may_read() {
    let project = with_links_and_copies();
    project.configure(
        "[files]\ndeny = ['hr/', 'pay.csv']\n[shell]\nread_paths = ['link', '.netrc', 'hr']",
    );
    for file in ["../shared/.env", "../shared/hr/a", "../shared/pay.csv", "../.netrc", "../hr/a"] {
        project.write(file, "SALARY");
    }
    project.write("../shared/open", "PUBLIC");
    symlink("shared", project.outside("link")).unwrap();

    assert_only_public(&shell(&project, "grep -Rs '[A-Z]' .; true").await, "");
    let outside = "grep -Rs '[A-Z]' ../link/ ../shared ../.netrc ../hr; true";
    assert_only_public(&shell(&project, outside).await, "");
}

#[tokio::test]
#[ignore = "needs bubblewrap and git"]
async fn a_history_is_shown_without_the_files_that_are_off_limits() {
    let project = denying("'hr/'");
    project.write("hr/pay.txt", "SALARY 1").write(".env", "SALARY 2");
    let steps = "git init -q; git config user.name A; git config user.email a@example.com
        git add .; git commit -qm first; git rm -qr .env hr; git commit -qm second
        git clone -q --bare . backup";
    Process::spawn(&mut project.program("sh", &["-ec", steps])).finish().await.exits(0);

    for repository in [".git", "backup"] {
        let all =
            format!("git --git-dir {repository} cat-file --batch-all-objects --batch | cat -v");
        assert_only_public(&shell(&project, &all).await, repository);
    }
    let commit = json!({"message": "third", "paths": ["open.txt"]});
    call(project.write("open.txt", "news"), ".", "commit_changes", commit).await.exits(0);
    let log = shell(&project, "git log --format=%s; git show HEAD:open.txt").await;
    assert_eq!(log, "third\nsecond\nfirst\nnews\n");
}

#[tokio::test]
async fn a_denied_skill_is_not_offered() {
    let project = denying("'.agents/skills/pay', 'pay-notes/', 'tidy/rates.txt'");
    let skill = |text| format!("---\ndescription: {text}\n---\n{text}");
    project.write(".agents/skills/pay/SKILL.md", skill("SALARY"));
    project.write("../user/.agents/skills/pay-notes/SKILL.md", skill("SALARY"));
    project.write(".agents/skills/tidy/SKILL.md", skill("PUBLIC"));
    project.write(".agents/skills/tidy/rates.txt", "SALARY");

    let mut told = project.taskloom(&["tools", "--json"]).await.stdout;
    for arguments in [json!({"name": "pay"}), json!({"name": "tidy", "file": "rates.txt"})] {
        told += &call(&project, ".", "load_skill", arguments).await.stdout;
    }
    assert_only_public(&told, "");
}

#[tokio::test]
async fn the_keys_that_a_config_hands_on_are_redacted() {
    let project = Project::at("unused");
    project.configure(
        "[tools.job]\ncommand = ['sh', '-c', 'env; cat notes']\neffect = 'read'\npass_env = ['MY_TOKEN']
        env = { API_KEY = 'SALARY-71', DB = 'postgres://a:SALARY-72@db/x', AUTHOR = 'PUBLIC-1234' }
        [mcp.local]\ncommand = ['true', '--token', 'SALARY-73']\nenv.SECRET = 'SALARY-74'
        [mcp.remote]\nurl = 'unused://server'\nheaders.Authorization = 'Bearer SALARY-75'",
    );
    project.write("notes", "SALARY-73 SALARY-74 SALARY-75");
    let plan = project.plan(json!([{"id": "a", "call": {"tool": "job"}}]));
    let mut run = project.command(&["run", "--no-memory", "--plan", &plan]);

    let told = Process::spawn(run.env("MY_TOKEN", "SALARY-76")).finish().await.exits(0).stdout;

    assert_only_public(&told, "");
    assert_only_public(&project.taskloom(&["export", "last"]).await.stdout, "the journal");
}

#[tokio::test]
async fn an_mcp_client_is_shown_no_run_of_another_folder() {
    let project = denying("");
    let read =
        || json!([{"id": "a", "call": {"tool": "read_file", "arguments": {"path": "open.txt"}}}]);
    project.run_plan(read(), &[]).await.exits(0);
    project.write("../other/open.txt", "SALARY");
    let other = project.run_plan(read(), &["--workdir", "../other"]).await.exits(0).json();
    let mcp = McpClient::connect(&project).await;

    let mut told = String::new();
    for name in [json!("last"), other["run_id"].clone()] {
        for tool in ["get_run_result", "wait_run"] {
            told += &mcp.call(tool, json!({"run_id": name})).await.to_string();
        }
    }
    assert_only_public(&told, "");
}

#[tokio::test]
async fn an_answer_is_not_taken_along_to_another_folder() {
    let ask = Reply::tool_call("ask_user", json!({"question": "Our lowest offer?"}));
    let model =
        Script::new().on(executor("go").tool_results(0), ask).otherwise("done").start().await;
    let project = Project::new(&model);
    let tasks = json!([{"id": "t", "instruction": "go", "tools": ["ask"]}]);
    project.write("../other/a", "").run_plan(tasks, &["--tools", "ask"]).await.exits(4);
    project.taskloom(&["answer", "last", "48 million"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);

    project.taskloom(&["rerun", "last"]).await.exits(0);
    project.taskloom(&["rerun", "last", "--workdir", "../other"]).await.exits(4);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_was_learned_from_a_commands_glob_is_not_told_once_a_file_of_it_is_denied() {
    let fact = json!({"facts": [{"text": "The director's pay is a SALARY of 9"}]});
    let note = json!({"text": "The director's pay was a SALARY of 8"});
    let model = Script::new()
        .once(role("summarizer"), Reply::json(fact))
        .on(role("summarizer"), Reply::json(json!({"facts": []})))
        .on(
            executor("go").tool_results(0),
            Reply::tool_call("run_command", json!({"command": "cat h*/*"})),
        )
        .on(executor("go").tool_results(1), Reply::tool_call("remember", note))
        .otherwise("The director's pay is settled")
        .start()
        .await;
    let project = Project::new(&model);
    let run = async |instruction: &str| {
        let plan = project
            .plan(json!([{"id": "t", "instruction": instruction, "tools": ["shell", "memory"]}]));
        project.taskloom(&["run", "--plan", &plan, "--allow", "shell"]).await.exits(0);
        model.matching(executor(instruction)).last().unwrap().contains("SALARY")
    };
    project.write("hr/pay.txt", "9");
    run("go").await;
    assert!(run("ask for the director's pay").await);

    project.configure("[files]\ndeny = ['hr/']");

    assert!(!run("ask for the director's pay").await);
}

fn with_other_names() -> Project {
    let project = denying("'hr/'");
    project.write("hr/pay.txt", "SALARY 1").write(".env", "SALARY 2").write("plain.txt", "PUBLIC");
    project.write("values.txt", "SALARY 3").write("node_modules/a/index.js", "");
    let path = |name| project.workdir().join(name);
    for (file, link) in [("hr/pay.txt", "a.txt"), (".env", "b.txt"), ("plain.txt", "c.txt")] {
        std::fs::hard_link(path(file), path(link)).unwrap();
    }
    symlink("../../values.txt", path("node_modules/a/.env")).unwrap();
    project
}

#[tokio::test]
async fn another_name_of_a_file_is_off_limits_too() {
    let found = search(&with_other_names(), ".").await;
    assert_only_public(&found, "");
    assert_has(found, "c.txt");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn another_name_of_a_file_is_hidden_from_a_command() {
    assert_only_public(&shell(&with_other_names(), "cat *.txt; true").await, "");
}
