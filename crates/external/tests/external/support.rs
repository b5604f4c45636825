//! A toolbox over a temporary folder, and a way to watch processes live and die.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use taskloom_folder::Surroundings;
use taskloom_tool::{CallContext, ToolOutput, Toolbox, ToolboxError};
use taskloom_tools::ToolsConfig;
use tempfile::TempDir;
use tokio::{sync::mpsc, time::timeout};

/// A config's folder, with the working folder `work` inside it.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::create_dir(folder.path("work")).unwrap();
        folder
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn config(&self, toml: &str) -> ToolsConfig {
        let mut config: ToolsConfig = toml::from_str(toml).unwrap();
        config.resolve_paths(&self.path(""));
        config
    }

    pub fn open(&self, config: &ToolsConfig) -> Result<Toolbox, ToolboxError> {
        let protected = vec![self.path("work/state/home"), self.path("work/taskloom.toml")];
        let surroundings =
            Surroundings { workdir: self.path("work"), protected, ..Surroundings::default() };
        taskloom_tools::toolbox(config, surroundings, Vec::new())
    }

    pub fn toolbox(&self, toml: &str) -> Toolbox {
        self.open(&self.config(toml)).unwrap()
    }

    pub fn rejection(&self, toml: &str) -> String {
        self.open(&self.config(toml)).unwrap_err().to_string()
    }

    /// A toolbox whose program `job` runs `script`. `keys` are more lines of its table.
    pub fn program(&self, script: &str, keys: &str) -> Toolbox {
        self.write("job.sh", script);
        self.toolbox(&format!("[tools.job]\ncommand = ['sh', '{{config_dir}}/job.sh']\n{keys}"))
    }
}

pub async fn call(toolbox: &Toolbox, group: &str, tool: &str, arguments: Value) -> ToolOutput {
    let scope = toolbox.scope(&[group.to_owned()]).await.unwrap();
    let context = CallContext { idempotency_key: "key-1".into(), ..CallContext::default() };
    scope.admit(tool, &arguments.to_string()).unwrap().run(context).await
}

pub async fn run_job(toolbox: &Toolbox) -> ToolOutput {
    call(toolbox, "job", "job", json!({})).await
}

pub async fn run_command(toolbox: &Toolbox, command: &str) -> ToolOutput {
    call(toolbox, "shell", "run_command", json!({"command": command})).await
}

#[track_caller]
pub fn success(output: ToolOutput) -> String {
    assert!(output.ok, "{}", output.text);
    output.text
}

#[track_caller]
pub fn assert_fails(output: &ToolOutput, cause: &str) {
    assert!(!output.ok && output.text.contains(cause), "expected `{cause}` in {output:?}");
}

/// A command that runs the calling test again, alone, in a process of its own.
pub fn this_test_again() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]);
    command
}

/// Shell code that starts a grandchild. It and the shell hold the [`Lifeline`].
pub const START_GRANDCHILD: &str = "exec 9>lifeline; sleep 600 & echo >&9";

/// A named pipe that ends when the last process that holds it is gone, in any pid namespace.
pub struct Lifeline(mpsc::UnboundedReceiver<()>);

impl Lifeline {
    /// Far longer than anything takes. It only turns a hang into a failure.
    const PATIENCE: Duration = Duration::from_secs(30);

    pub fn new(workdir: &Path) -> Self {
        let path = workdir.join("lifeline");
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        let (sender, receiver) = mpsc::unbounded_channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(fs::File::open(path).unwrap()).lines();
            lines.try_for_each(|_| sender.send(()))
        });
        Self(receiver)
    }

    pub async fn held(&mut self) {
        assert_eq!(timeout(Self::PATIENCE, self.0.recv()).await, Ok(Some(())), "nothing started");
    }

    pub async fn assert_released(mut self) {
        let end = async { while self.0.recv().await.is_some() {} };
        assert!(timeout(Self::PATIENCE, end).await.is_ok(), "a process was left running");
    }
}
