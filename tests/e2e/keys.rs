//! A key goes only to the endpoint that it is set for now.

use std::fs;

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Script};

use crate::harness::{Output, Process, Project, assert_has};

/// Two servers, and a user who has no config file.
struct Servers {
    a: MockModel,
    b: MockModel,
    project: Project,
}

impl Servers {
    async fn new() -> Self {
        Self::with(Script::new()).await
    }

    async fn with(script_of_a: Script) -> Self {
        let a = script_of_a.otherwise("done").start().await;
        let b = Script::new().otherwise("done").start().await;
        let project = Project::at("unused");
        project.plan(json!([{"id": "t", "instruction": "go"}]));
        Self { a, b, project }
    }

    fn with_urls(&self, text: &str) -> String {
        text.replace("@A", &self.a.base_url()).replace("@B", &self.b.base_url())
    }

    fn save(&self, name: &str, config: &str) {
        self.project.write(format!("../{name}"), self.with_urls(config));
    }

    /// Runs a line as a shell would: variables first, then the arguments. `@A` and `@B` are the URLs.
    async fn taskloom(&self, line: &str) -> Output {
        let line = self.with_urls(line);
        let (variables, arguments): (Vec<_>, Vec<_>) =
            line.split_whitespace().partition(|it| it.contains('='));
        let mut command = self.project.command(&arguments);
        command.env_remove("TASKLOOM_CONFIG").env("TASKLOOM_MODEL", "m");
        command.envs(variables.iter().filter_map(|it| it.split_once('=')));
        Process::spawn(&mut command).finish().await
    }

    async fn run(&self, surroundings: &str) -> Output {
        self.taskloom(&format!("run --plan ../plan.json --no-memory {surroundings}")).await
    }

    /// The key in each request that A and B got, with "" for none.
    fn keys(&self) -> Value {
        let keys = |server: &MockModel| {
            let key = |it: &taskloom_testkit::Request| {
                it.header("authorization").unwrap_or_default().replace("Bearer ", "")
            };
            Vec::from_iter(server.requests().iter().map(key))
        };
        json!([keys(&self.a), keys(&self.b)])
    }
}

const USERS_CONFIG: &str = "user/.config/taskloom/config.toml";

#[tokio::test]
async fn a_rerun_gives_todays_key_only_to_todays_endpoint() {
    let (by_flag, by_variable) =
        ("TASKLOOM_API_KEY=old --base-url @A", "TASKLOOM_API_KEY=old TASKLOOM_BASE_URL=@A");
    let by_openai = "OPENAI_API_KEY=old OPENAI_BASE_URL=@A";
    let (kept, keyless, moved) =
        (json!([["old", "new"], []]), json!([["old", ""], []]), json!([["old"], ["new"]]));
    for (then, file, now, keys) in [
        (by_flag, "", "TASKLOOM_API_KEY=new", &keyless),
        (by_flag, "", "TASKLOOM_API_KEY=new --base-url @A", &kept),
        (by_flag, "model.base_url = '@A'", "TASKLOOM_API_KEY=new", &kept),
        (by_flag, "model.api_key_env = 'K'", "K=new", &keyless),
        (by_flag, "roles.executor.api_key_env = 'K'", "K=new", &keyless),
        (by_variable, "", "TASKLOOM_API_KEY=new", &keyless),
        (by_flag, "", "TASKLOOM_API_KEY=new TASKLOOM_BASE_URL=@A/", &kept),
        (by_flag, "", "TASKLOOM_API_KEY=new TASKLOOM_BASE_URL=@B", &keyless),
        (by_flag, "", "TASKLOOM_API_KEY=new OPENAI_BASE_URL=@B", &keyless),
        (by_flag, "", "TASKLOOM_API_KEY=new --base-url @B", &moved),
        (by_flag, "model.base_url = '@B'", "TASKLOOM_API_KEY=new", &keyless),
        (by_flag, "model.api_key_env = 'K'", "K=new TASKLOOM_BASE_URL=@B", &keyless),
        (by_flag, "roles.executor.api_key_env = 'K'", "K=new TASKLOOM_BASE_URL=@B", &keyless),
        (
            by_flag,
            "model = { base_url = '@B', api_key_env = 'K' }",
            "K=b TASKLOOM_API_KEY=new",
            &keyless,
        ),
        (by_variable, "", "TASKLOOM_API_KEY=new TASKLOOM_BASE_URL=@B", &moved),
        (by_variable, "", "TASKLOOM_API_KEY=new --base-url @B", &moved),
        (by_variable, "model.base_url = '@B'", "TASKLOOM_API_KEY=new", &keyless),
        (by_openai, "", "OPENAI_API_KEY=new", &keyless),
        (by_openai, "", "OPENAI_API_KEY=new OPENAI_BASE_URL=@B", &moved),
    ] {
        let servers = Servers::new().await;
        servers.run(then).await.exits(0);
        if !file.is_empty() {
            servers.save(USERS_CONFIG, file);
        }
        servers.taskloom(&format!("rerun last --force t {now}")).await.exits(0);
        assert_eq!(servers.keys(), *keys, "{then}, and then {file} {now}");
    }
}

#[tokio::test]
async fn a_resumed_run_says_why_its_server_got_no_key() {
    let servers = Servers::with(Script::new().otherwise(Reply::error(401, "bad key"))).await;
    servers.run("TASKLOOM_API_KEY=old --base-url @A").await.exits(1);

    let resumed = servers.taskloom("resume last TASKLOOM_API_KEY=new TASKLOOM_BASE_URL=@B").await;

    assert_has(resumed.stderr, "none is set for this server");
    assert_eq!(servers.keys(), json!([["old", ""], []]));
}

#[tokio::test]
async fn a_continued_chat_gives_todays_key_only_to_todays_endpoint() {
    let servers = Servers::new().await;
    servers.project.write("typed", "Hello");
    for (url, key, flag) in
        [(None, "old", "--base-url"), (Some(servers.b.base_url()), "new", "--continue")]
    {
        let mut chat = servers.project.command(&["chat", "--no-memory", "--model", "m", flag]);
        chat.args(url.is_none().then(|| servers.a.base_url())).env_remove("TASKLOOM_CONFIG");
        chat.env("TASKLOOM_API_KEY", key).envs(url.map(|url| ("TASKLOOM_BASE_URL", url)));
        chat.stdin(fs::File::open(servers.project.workdir().join("typed")).unwrap());
        Process::spawn(&mut chat).finish().await.exits(0);
    }
    assert_eq!(servers.keys(), json!([["old", ""], []]));
}

#[tokio::test]
async fn a_new_run_gives_an_endpoint_no_key_that_is_set_for_another() {
    for (file, surroundings) in [
        ("", "LLM_API_KEY=k --base-url @A"),
        ("", "OPENAI_API_KEY=k OPENAI_BASE_URL=@B --base-url @A"),
        ("", "TASKLOOM_API_KEY=k TASKLOOM_BASE_URL=@B --base-url @A"),
        ("model.api_key_env = 'K'", "K=k TASKLOOM_BASE_URL=@B --base-url @A"),
        ("model.base_url = '@B'\nroles.executor.api_key_env = 'K'", "K=k --base-url @A"),
        (
            "model.base_url = '@B'\nroles.executor.headers.authorization = 'k'",
            "TASKLOOM_BASE_URL=@A",
        ),
        ("model.base_url = '@B'\nroles.executor.base_url = '@A'", "TASKLOOM_API_KEY=k"),
    ] {
        let servers = Servers::new().await;
        servers.save(USERS_CONFIG, file);
        servers.run(surroundings).await.exits(0);
        assert_eq!(servers.keys(), json!([[""], []]), "{file} {surroundings}");
    }
}

#[tokio::test]
async fn a_specialists_key_stays_with_the_endpoint_of_its_file() {
    let servers = Servers::new().await;
    servers.save(
        USERS_CONFIG,
        "model.base_url = '@B'\nagents.lawyer = { description = 'Law', api_key_env = 'K' }",
    );
    servers.project.plan(json!([{"id": "t", "instruction": "go", "agent": "lawyer"}]));

    servers.run("K=k").await.exits(0);
    servers.run("K=k --base-url @A").await.exits(0);

    assert_eq!(servers.keys(), json!([[""], ["k"]]));
}

#[tokio::test]
async fn the_keys_of_a_config_end_with_it() {
    let config = |server| format!("model = {{ base_url = '{server}', api_key_env = 'K' }}");
    for (now, keys) in [
        ("K=new", json!([["old", ""], []])),
        ("K=new TASKLOOM_CONFIG=../b.toml", json!([["old"], ["new"]])),
    ] {
        let servers = Servers::new().await;
        servers.save("a.toml", &config("@A"));
        servers.save("b.toml", &config("@B"));
        servers.run("K=old --config ../a.toml").await.exits(0);
        fs::remove_file(servers.project.outside("a.toml")).unwrap();

        servers.taskloom(&format!("rerun last --force t {now}")).await.exits(0);
        assert_eq!(servers.keys(), keys, "{now}");
    }
}

#[tokio::test]
async fn a_rerun_keeps_to_the_file_that_its_flag_named_and_follows_a_variable() {
    for (then, keys) in [
        ("--config ../a.toml", json!([["old", ""], []])),
        ("TASKLOOM_CONFIG=../a.toml", json!([["old"], ["new"]])),
    ] {
        let servers = Servers::new().await;
        servers.save("a.toml", "model.base_url = '@A'");
        servers.save("b.toml", "model.base_url = '@B'");
        servers.run(&format!("TASKLOOM_API_KEY=old {then}")).await.exits(0);

        let now = "TASKLOOM_API_KEY=new TASKLOOM_CONFIG=../b.toml";
        servers.taskloom(&format!("rerun last --force t {now}")).await.exits(0);
        assert_eq!(servers.keys(), keys, "{then}");
    }
}

#[tokio::test]
async fn a_variable_that_today_holds_another_servers_key_is_not_sent_to_the_runs() {
    let servers = Servers::new().await;
    servers.save("a.toml", "model = { base_url = '@A', api_key_env = 'K' }");
    servers.save("b.toml", "model = { base_url = '@B', api_key_env = 'K' }");
    servers.run("K=old --config ../a.toml").await.exits(0);
    let rerun = "rerun last --force t K=new TASKLOOM_CONFIG=../b.toml";

    assert_has(servers.taskloom(rerun).await.exits(2).stderr, "the key in K to different servers");
    servers.taskloom(&format!("{rerun} --config ../b.toml")).await.exits(0);

    assert_eq!(servers.keys(), json!([["old"], ["new"]]));
}
