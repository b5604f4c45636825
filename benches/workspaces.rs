//! What workspaces cost: 1,000 runs in one of them, then in 100, and then in 100 while the service is
//! killed again and again. Each run reads its customer's own file, and must answer with it.
//!
//! `cargo bench --bench workspaces [-- RUNS]`, on Linux. The model is a mock on loopback.

use std::{
    fs,
    path::Path,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use axum::{Json, Router, routing::post};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    process::{Child, Command},
    time::sleep,
};

const RUNS: usize = 1000;
const CLIENTS: usize = 100;
const OPERATOR: &str = "bench";

#[tokio::main]
async fn main() -> Result<()> {
    let runs = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(RUNS);
    println!(
        "| Workspaces | Kills | Time | Model calls | Peak memory | Open files | On disk | Slowest start |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (workspaces, kills) in [(1, 0), (100, 0), (100, 5)] {
        let measured =
            tokio::time::timeout(Duration::from_secs(1200), measure(workspaces, runs, kills));
        measured.await.context("a run was lost")??;
    }
    Ok(())
}

async fn measure(workspaces: usize, runs: usize, kills: usize) -> Result<()> {
    let (folder, calls) = (tempfile::tempdir()?, Arc::new(AtomicUsize::new(0)));
    let model = model(calls.clone()).await?;
    let api = Api { url: Mutex::default(), client: Client::builder().no_proxy().build()? };
    let mut service = api.start(folder.path(), &model).await?;
    let tokens: Vec<_> =
        stream::iter(0..workspaces).then(|it| api.furnish(it)).try_collect().await?;

    let (began, done) = (Instant::now(), AtomicUsize::new(0));
    let work = stream::iter(0..runs).map(async |number| {
        let workspace = number % workspaces;
        api.complete(&tokens[workspace], workspace, number).await?;
        done.fetch_add(1, Relaxed);
        Ok(())
    });
    let mut slowest_start = Duration::ZERO;
    let killing = async {
        for kill in 1..=kills {
            while done.load(Relaxed) < kill * runs / (kills + 1) {
                sleep(Duration::from_millis(5)).await;
            }
            service.kill().await?;
            let killed = Instant::now();
            service = api.start(folder.path(), &model).await?;
            slowest_start = slowest_start.max(killed.elapsed());
        }
        anyhow::Ok(())
    };
    tokio::try_join!(work.buffer_unordered(CLIENTS).try_collect::<()>(), killing)?;
    let time = began.elapsed();

    let mut stored = 0;
    for token in &tokens {
        let listed =
            api.json(token, Method::GET, &format!("runs?limit={}", 2 * runs), |it| it).await?;
        stored += listed.as_array().context("no list")?.len();
    }
    ensure!(stored == runs, "{stored} runs are stored, and {runs} were asked for");
    let process =
        Path::new("/proc").join(service.id().context("the service has gone")?.to_string());
    let status = fs::read_to_string(process.join("status"))?;
    let peak = status.split("VmHWM:").nth(1).and_then(|it| it.split_whitespace().next());
    let peak = peak.context("no VmHWM")?.parse::<u64>()? >> 10;
    let (files, disk) = (fs::read_dir(process.join("fd"))?.count(), bytes_in(folder.path())? >> 20);
    let calls = calls.load(Relaxed);
    println!(
        "| {workspaces} | {kills} | {time:.1?} | {calls} | {peak} MiB | {files} | {disk} MiB | {slowest_start:.1?} |"
    );
    Ok(())
}

/// A model that counts its calls, and echoes the prompt.
async fn model(calls: Arc<AtomicUsize>) -> Result<String> {
    let reply = async move |Json(request): Json<Value>| {
        calls.fetch_add(1, Relaxed);
        let message = json!({"role": "assistant", "content": request["messages"][1]["content"]});
        Json(json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    let router = Router::new().route("/v1/chat/completions", post(reply));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

fn bytes_in(folder: &Path) -> Result<u64> {
    let size = |entry: fs::DirEntry| match entry.metadata()? {
        it if it.is_dir() => bytes_in(&entry.path()),
        it => Ok(it.len()),
    };
    fs::read_dir(folder)?.flatten().map(size).sum()
}

struct Api {
    /// It changes with each start.
    url: Mutex<String>,
    client: Client,
}

impl Api {
    async fn start(&self, folder: &Path, model: &str) -> Result<Child> {
        let mut process = Command::new(env!("CARGO_BIN_EXE_taskloom"))
            .args([
                "serve",
                "--json",
                "--listen",
                "127.0.0.1:0",
                "--no-memory",
                "--base-url",
                model,
            ])
            .args(["--workspaces", "all"])
            .current_dir(folder)
            .env_clear()
            .envs([("HOME", folder.join("user")), ("TASKLOOM_TOKEN", OPERATOR.into())])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().context("no output")?).read_line(&mut line).await?;
        *self.url.lock() =
            serde_json::from_str::<Value>(&line)?["url"].as_str().context("no URL")?.into();
        Ok(process)
    }

    /// Makes a workspace with one file, and gives its token.
    async fn furnish(&self, workspace: usize) -> Result<String> {
        let name = json!({"name": format!("customer-{workspace}")});
        let made = self.json(OPERATOR, Method::POST, "workspaces", |it| it.json(&name)).await?;
        let token = made["token"].as_str().context("no token")?;
        self.json(token, Method::PUT, "files/own.txt", |it| it.body(mark(workspace))).await?;
        Ok(token.to_owned())
    }

    async fn complete(&self, token: &str, workspace: usize, number: usize) -> Result<()> {
        let task = json!({"id": "a", "instruction": "Repeat it.", "attach": ["own.txt"]});
        let plan = json!({"plan": {"goal": "Echo", "tasks": [task]}});
        let start = |it: RequestBuilder| it.header("Idempotency-Key", number).json(&plan);
        let accepted = self.json(token, Method::POST, "runs", start).await?;
        let run = format!("runs/{}", accepted["run_id"].as_str().context("no id")?);
        self.text(token, Method::GET, &format!("{run}/events"), |it| it).await?;
        let report = self.json(token, Method::GET, &run, |it| it).await?;
        let is_own = report["answer"].as_str().is_some_and(|it| it.contains(&mark(workspace)));
        ensure!(report["status"] == "completed" && is_own, "run {number} went wrong: {report}");
        Ok(())
    }

    async fn json(
        &self,
        token: &str,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(token, method, path, fill).await?)?)
    }

    /// Asks until a service has answered in full.
    async fn text(
        &self,
        token: &str,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<String> {
        loop {
            let url = format!("{}/v1/{path}", self.url.lock());
            let request = fill(self.client.request(method.clone(), url).bearer_auth(token));
            if let Ok(response) = request.send().await
                && let (status, Ok(text)) = (response.status(), response.text().await)
            {
                ensure!(status.is_success(), "{path}: {status} {text}");
                return Ok(text);
            }
            sleep(Duration::from_millis(50)).await;
        }
    }
}

fn mark(workspace: usize) -> String {
    format!("The file of customer <{workspace}>.")
}
