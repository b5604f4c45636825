//! `run_command`: a shell command in a sandbox. It never falls back to running without one.

mod advice;
mod commit;
mod history;
mod python;
mod repository;
mod sandbox;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "supervisor/unavailable.rs"
)]
mod supervisor;
mod toolchain;
mod view;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskloom_folder::{CommandView, Files};
use taskloom_protocol::{Effect, ToolSpec};
use taskloom_tool::{Reach, Tool, ToolContext, ToolError};
use tempfile::{NamedTempFile, TempPath};
use tokio::{process::Command, task::spawn_blocking};

pub(super) use self::commit::CommitChanges;
use self::{history::Histories, supervisor::Supervision, view::Mounts};
use super::{
    launch,
    process::{self, Finished, Limits, ProcessGroup},
};

/// The `[shell]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ShellConfig {
    /// What confines a command.
    pub sandbox: Sandbox,
    /// The bubblewrap program, if it is not `bwrap` on `PATH`.
    pub bubblewrap: Option<PathBuf>,
    /// Whether a command shares the machine's network.
    pub network: bool,
    /// Whether a command may read the active Python, Node, Java or other toolchain, wherever it is.
    pub toolchain: bool,
    /// More files and folders that a command may read.
    pub read_paths: Vec<PathBuf>,
    /// Environment variables, by value.
    pub env: BTreeMap<String, String>,
    /// Environment variables to hand down, by name.
    pub pass_env: Vec<String>,
    /// How many seconds a command may take.
    pub timeout_s: u64,
    /// How much of each output stream is kept, half from its start and half from its end.
    pub max_output_bytes: usize,
}

impl Default for ShellConfig {
    fn default() -> Self {
        Self {
            sandbox: Sandbox::Bubblewrap,
            bubblewrap: None,
            network: false,
            toolchain: true,
            read_paths: Vec::new(),
            env: BTreeMap::new(),
            pass_env: Vec::new(),
            timeout_s: 120,
            max_output_bytes: 16_000,
        }
    }
}

impl ShellConfig {
    /// What the planner is told of the shell, so that it plans nothing that cannot work.
    pub(super) fn description(&self, workdir: &Path) -> String {
        let limits = match (self.sandbox, self.network) {
            (Sandbox::None, _) => "",
            (_, true) => "; they see no other files of the user's, and cannot change .git",
            (_, false) => {
                "; they have no network, so they cannot install or download; they see no other files of the user's, and cannot change .git"
            }
        };
        let python = python::libraries(workdir, self.toolchain || self.sandbox == Sandbox::None);
        format!(
            "Run shell commands of up to {} s in the working folder{limits}{python}",
            self.timeout_s
        )
    }

    /// Whether each of a command's operations on the folder can be seen.
    pub(crate) fn is_supervised(&self) -> bool {
        self.sandbox == Sandbox::Bubblewrap
            && !sandbox::is_setuid(self)
            && supervisor::is_available()
    }

    pub(crate) fn reach(&self) -> Reach {
        if self.sandbox == Sandbox::None || self.network { Reach::Outside } else { Reach::Sandbox }
    }
}

/// What confines a shell command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sandbox {
    /// bubblewrap, on Linux.
    #[serde(alias = "Bubblewrap", alias = "BUBBLEWRAP")]
    Bubblewrap,
    /// Nothing: a command can do all that the user can.
    #[serde(alias = "None", alias = "NONE")]
    None,
}

/// Starts shells, in the sandbox if there is one.
pub(super) struct Shell {
    pub config: ShellConfig,
    pub files: Arc<Files>,
    /// The folders of the skills, whose scripts a command may run.
    pub skills: Vec<PathBuf>,
    pub is_supervised: bool,
    pub empty_file: OnceLock<io::Result<TempPath>>,
    pub histories: Histories,
}

impl Shell {
    /// A shell that waits for its arguments. `adjust` may change what it sees.
    async fn start(
        self: &Arc<Self>,
        workdir: &Path,
        adjust: impl FnOnce(&mut Mounts) + Send + 'static,
    ) -> Result<Command, ToolError> {
        if self.config.sandbox == Sandbox::None {
            return Ok(launch::minimal(program(), workdir));
        }
        let this = Arc::clone(self);
        let workdir = workdir.to_owned();
        spawn_blocking(move || sandbox::confine(&workdir, &this, adjust)).await?
    }

    /// Runs it, and keeps so many `bytes` of each stream.
    async fn finish(
        &self,
        command: Command,
        input: &[u8],
        bytes: usize,
    ) -> Result<Finished, ToolError> {
        self.check(process::run(command, input, self.limits(bytes)).await)
    }

    /// Runs it, and records what it does to the working folder.
    async fn supervise(
        &self,
        command: Command,
        view: CommandView,
        context: &ToolContext,
    ) -> Result<Finished, ToolError> {
        let run = async {
            let (supervision, child) =
                Supervision::start(view, || ProcessGroup::spawn(command)).await?;
            let finished =
                process::finish(child, b"", self.limits(self.config.max_output_bytes)).await;
            context.set_trace(supervision.end().await);
            finished
        };
        self.check(run.await)
    }

    /// A file to show in place of one that a program must be able to open.
    fn empty_file(&self) -> Result<&Path, String> {
        let file =
            self.empty_file.get_or_init(|| NamedTempFile::new().map(|it| it.into_temp_path()));
        file.as_deref().map_err(|error| format!("cannot make a temporary file: {error}"))
    }

    fn limits(&self, bytes: usize) -> Limits {
        let time = Duration::from_secs(self.config.timeout_s);
        Limits { time, stdout_bytes: bytes, stderr_bytes: bytes }
    }

    /// Fails if the command never ran.
    fn check(&self, finished: io::Result<Finished>) -> Result<Finished, ToolError> {
        let finished = finished.map_err(|error| format!("cannot start the command: {error}"))?;
        let has_no_sandbox = self.config.sandbox == Sandbox::Bubblewrap
            && !finished.succeeded()
            && finished.stderr.starts_with("bwrap: ");
        if has_no_sandbox { Err(advice::unavailable(&finished.stderr)) } else { Ok(finished) }
    }
}

/// Models write bash, whatever they are told.
fn program() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

pub(super) struct RunCommand(pub Arc<Shell>);

#[async_trait]
impl Tool for RunCommand {
    fn spec(&self) -> ToolSpec {
        let mut description = "Run a shell command in the working folder, for work that no other \
            tool does. Each call is a new shell, and what it leaves in the background is stopped."
            .to_owned();
        if self.0.config.sandbox != Sandbox::None {
            description += " Only the working folder keeps what is written, and .git is read-only.";
            description += if self.0.config.network { "" } else { " There is no network." };
        }
        description += " Example command: wc -l *.csv";
        let parameters = json!({
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"]
        });
        ToolSpec::new("run_command", description, parameters, Effect::Write)
            .with_shell_argument("command")
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        let script = arguments["command"].as_str().ok_or("`command` must be text")?;
        let config = &self.0.config;
        let (files, options) = (Arc::clone(&self.0.files), (&context.call).into());
        let view = match self.0.is_supervised {
            true => Some(spawn_blocking(move || CommandView::begin(&files, options)).await??),
            false => None,
        };
        let own = view.as_ref().map(CommandView::own_repositories).unwrap_or_default();
        let adjust = move |mounts: &mut Mounts| own.iter().for_each(|it| view::thaw(mounts, it));
        let mut command = self.0.start(context.workdir(), adjust).await?;
        command.args(["-c", "--", script]);
        launch::pass_environment(&mut command, &config.pass_env, &config.env);
        launch::pass_context(&mut command, context);

        let finished = match view {
            Some(view) => self.0.supervise(command, view, context).await?,
            None => self.0.finish(command, b"", config.max_output_bytes).await?,
        };
        if finished.succeeded() {
            return Ok(finished.output());
        }
        let failure = finished.failure("the command");
        let note = advice::on_failure(&failure, config).filter(|_| config.sandbox != Sandbox::None);
        Err((failure + &note.map(|note| format!("\n[{note}]")).unwrap_or_default()).into())
    }

    async fn preview(&self, arguments: &Value, _: &ToolContext) -> Option<String> {
        let command = arguments["command"].as_str()?;
        Some(match self.0.config.sandbox {
            Sandbox::Bubblewrap => command.to_owned(),
            Sandbox::None => format!("# with no sandbox\n{command}"),
        })
    }
}
