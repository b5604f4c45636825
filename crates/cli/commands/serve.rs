//! `serve` and `mcp`. Their run options are a ceiling for whatever their clients send.

use std::{env, num::NonZeroUsize, path::PathBuf};

use clap::Args;
use serde_json::json;
use taskloom_engine::{Engine, RunOptions};
use taskloom_server::{Service, Webhook, new_token, serve_mcp};
use tokio::net::TcpListener;

use crate::{
    exit::{BadUsage, Exit},
    flags::{GlobalFlags, RunFlags},
    output,
    signals::Signals,
};

/// Serve the HTTP API and the web page
#[derive(Args, Debug)]
#[command(
    after_help = r#"Clients send the token in TASKLOOM_TOKEN. When that is unset, one is made and shown.

Examples:
  taskloom serve --tools read,data --max-tokens 200000
  curl -H "Authorization: Bearer $TASKLOOM_TOKEN" -d '{"goal": "Total the invoices"}' \
    http://127.0.0.1:7466/v1/runs"#
)]
pub struct Serve {
    /// The address to listen on; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7466")]
    listen: String,
    /// How many runs are at work at once
    #[arg(long, value_name = "N", default_value_t = Service::MAX_RUNS)]
    max_runs: NonZeroUsize,
    /// How many more may wait; past that, a new run gets 429
    #[arg(long, value_name = "N", default_value_t = Service::QUEUE)]
    queue: usize,
    /// Serve many customers, each with a token and a folder of their own under DIR
    #[arg(long, value_name = "DIR")]
    workspaces: Option<PathBuf>,
    /// How many megabytes uploads may fill a workspace's folder to
    #[arg(long, value_name = "N", default_value_t = 10_000, requires = "workspaces")]
    workspace_mb: u64,
    /// Post to this address when a run ends or pauses, signed with TASKLOOM_WEBHOOK_SECRET
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// Serve the program that started it: resume nothing unasked, and stop when standard input closes
    #[arg(long, conflicts_with = "workspaces")]
    attached: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Serve {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        if self.workspaces.is_some() && self.flags.workdir.is_some() {
            anyhow::bail!(BadUsage(
                "each workspace has its own folder; leave out --workdir".into()
            ));
        }
        let (engine, options) = prepare(&self.flags, global)?;
        let given = given_token()?;
        let made = given.is_none().then(new_token).transpose()?;
        let mut signals = Signals::listen()?;
        let listener = TcpListener::bind(&self.listen).await.map_err(|error| {
            BadUsage(format!("cannot listen on {}: {error}; give --listen HOST:PORT", self.listen))
        })?;
        #[cfg(unix)]
        allow_more_open_files();

        let token = given.or(made.clone()).unwrap_or_default();
        let mut service = Service::new(engine, options, token)
            .max_runs(self.max_runs)
            .queue(self.queue)
            .recovers(!self.attached);
        if let Some(folder) = self.workspaces {
            service = service.workspaces(folder, self.workspace_mb);
        }
        if let Some(url) = &self.webhook {
            service = service.webhook(webhook_at(url)?);
        }
        let service = service.start().await?;

        let address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            output::note("warning: this is plain HTTP; put a TLS proxy between it and the network");
        }
        made.iter().for_each(|token| output::note(format_args!("token: {token}")));
        output::note(format_args!("listening on http://{address}"));
        if global.json {
            output::json(&json!({"url": format!("http://{address}"), "token": made}))?;
        }
        let shutdown = async {
            tokio::select! {
                _ = signals.next() => {}
                () = end_of_input(), if self.attached => {}
            }
        };
        service.serve(listener, shutdown).await?;
        Ok(Exit::Success)
    }
}

/// Offer runs as MCP tools, on standard input and output
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom mcp --workdir ~/reports --tools read,data")]
pub struct Mcp {
    #[command(flatten)]
    flags: RunFlags,
}

impl Mcp {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let (engine, options) = prepare(&self.flags, global)?;
        let stdio = (tokio::io::stdin(), tokio::io::stdout());
        let mut signals = Signals::listen()?;
        serve_mcp(engine, options, stdio, async { _ = signals.next().await }).await?;
        Ok(Exit::Success)
    }
}

/// Finds a wrong folder or tool group now, and not at every request.
fn prepare(flags: &RunFlags, global: &GlobalFlags) -> anyhow::Result<(Engine, RunOptions)> {
    if flags.events {
        anyhow::bail!(BadUsage("a server gives events to its clients; leave out --events".into()));
    }
    let engine = flags.engine(global)?;
    let options = flags.options()?;
    engine.check_options(options.clone())?;
    Ok((engine, options))
}

async fn end_of_input() {
    _ = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
}

fn webhook_at(url: &str) -> Result<Webhook, BadUsage> {
    let secret = env::var("TASKLOOM_WEBHOOK_SECRET").map_err(|_| {
        BadUsage(
            "--webhook needs TASKLOOM_WEBHOOK_SECRET, such as whsec_$(openssl rand -base64 32)"
                .into(),
        )
    })?;
    Webhook::new(url, &secret).map_err(BadUsage)
}

fn given_token() -> Result<Option<String>, BadUsage> {
    let value = env::var_os("TASKLOOM_TOKEN").unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(None),
        token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(token.to_owned())),
        _ => Err(BadUsage(
            "TASKLOOM_TOKEN goes in a header, so it must be ASCII with no space".into(),
        )),
    }
}

/// Each run holds a lock file and some sockets, and a shell's usual limit is only 256 or 1,024.
#[cfg(unix)]
fn allow_more_open_files() {
    use rustix::process::{Resource, getrlimit, setrlimit};

    // macOS grants no more.
    const WANTED: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(WANTED).min(WANTED);
    limit.current = limit.current.map(|current| current.max(wanted));
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!("the limit on open files stays as it is: {error}");
    }
}
