//! A toolbox over a temporary working folder.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use taskloom_folder::{
    Backups, FileChange, Surroundings, Trace,
    changes::{Extent, undo},
};
use taskloom_tool::{Admitted, CallContext, Group, ToolOutput, Toolbox};
use taskloom_tools::ToolsConfig;
use tempfile::TempDir;

pub const SECRET: &str = "sk-test-0123456789";

#[cfg(feature = "documents")]
pub const LEASE: &[u8] = include_bytes!("../fixtures/lease.pdf");

pub struct Desk {
    /// Holds the working folder, `work`, and so is just outside it.
    pub outside: TempDir,
    pub toolbox: Toolbox,
    pub surroundings: Surroundings,
    config: ToolsConfig,
}

impl Desk {
    pub fn new() -> Self {
        Self::with(json!({}), vec![])
    }

    pub fn with(config: Value, extra: Vec<Group>) -> Self {
        let outside = TempDir::new().expect("a temporary folder");
        let workdir = outside.path().join("work");
        fs::create_dir(&workdir).expect("a working folder");
        // What is installed must not change a result, so a test that needs OCR asks for it.
        let uses_ocr = config["files"]["ocr"] == true;
        let mut config: ToolsConfig = serde_json::from_value(config).expect("a valid config");
        config.files.ocr = uses_ocr;
        for folder in &mut config.tool_dirs {
            *folder = workdir.join(&folder);
            fs::create_dir(folder).expect("a tools folder");
        }
        let protected = vec![workdir.join("home"), workdir.join("config.toml")];
        let home = Some(outside.path().join("home"));
        let surroundings = Surroundings {
            workdir,
            protected,
            secrets: vec![SECRET.into()],
            home,
            ..Surroundings::default()
        };
        let toolbox =
            taskloom_tools::toolbox(&config, surroundings.clone(), extra).expect("a toolbox");
        Self { outside, toolbox, surroundings, config }
    }

    /// Makes the toolbox anew, as a later run does.
    pub fn reopen(&mut self) {
        let toolbox = taskloom_tools::toolbox(&self.config, self.surroundings.clone(), vec![]);
        self.toolbox = toolbox.expect("a toolbox");
    }

    #[cfg(feature = "documents")]
    pub fn home(&self) -> PathBuf {
        self.outside.path().join("home")
    }

    /// Takes the changes back, and gives the files that were left alone, each with the reason.
    pub fn undo(&self, changes: &[FileChange]) -> Vec<(String, String)> {
        let backups = Backups::of(&self.outside.path().join("home"), &"run".into());
        let undone =
            undo(&self.path(""), (changes, &Default::default()), &backups, Extent::Certain);
        let undone = undone.expect("a working folder").into_iter();
        undone.filter_map(|file| Some((file.path, file.refused?))).collect()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.outside.path().join("work").join(name)
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("its folder");
        fs::write(path, content).expect("a written file");
    }

    pub fn get(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("a text file")
    }

    pub async fn admit(&self, tool: &str, arguments: Value) -> Result<Admitted, Box<ToolOutput>> {
        let group = self.toolbox.group_of(tool).await.expect("a known tool");
        self.toolbox.scope(&[group]).await.expect("a scope").admit(tool, &arguments.to_string())
    }

    /// Calls a tool as a task that has seen what `earlier` saw.
    pub async fn call_after(&self, earlier: &Trace, tool: &str, arguments: Value) -> ToolOutput {
        let Trace { seen, views, .. } = earlier.clone();
        self.call_in(CallContext { seen, views, ..CallContext::default() }, tool, arguments).await
    }

    /// Calls a tool for a model that can take this many tokens.
    pub async fn call_within(&self, tokens: u64, tool: &str, arguments: Value) -> ToolOutput {
        let context = CallContext { result_tokens: Some(tokens), ..CallContext::default() };
        self.call_in(context, tool, arguments).await
    }

    pub async fn call_in(&self, context: CallContext, tool: &str, arguments: Value) -> ToolOutput {
        match self.admit(tool, arguments).await {
            Ok(call) => call.run(context).await,
            Err(refusal) => *refusal,
        }
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> ToolOutput {
        self.call_after(&Trace::default(), tool, arguments).await
    }

    pub async fn text(&self, tool: &str, arguments: Value) -> String {
        let output = self.call(tool, arguments).await;
        assert!(output.ok, "{}", output.text);
        output.text
    }

    /// What a model is shown of a file that is put there now.
    #[cfg(feature = "documents")]
    pub async fn shown(&self, name: &str, content: impl AsRef<[u8]>) -> ToolOutput {
        self.put(name, content);
        self.call("read_file", json!({"path": name})).await
    }

    /// A whole table as CSV, with any totals and without notes.
    #[cfg(feature = "documents")]
    pub async fn rows(&self, table: &str) -> String {
        let query = json!({"sql": format!("SELECT * FROM '{table}'"), "totals": "keep"});
        let text = self.text("query_table", query).await;
        Vec::from_iter(text.lines().filter(|it| !it.starts_with("Note: "))).join("\n")
    }
}

#[track_caller]
pub fn assert_refused(output: &ToolOutput, cause: &str) {
    assert!(!output.ok && output.text.contains(cause), "expected `{cause}` in: {}", output.text);
}
