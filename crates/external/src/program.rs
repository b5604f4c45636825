//! A user's program as a tool: JSON on standard input, the result on standard output.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskloom_protocol::{Effect, ToolSpec};
use taskloom_tool::{Tool, ToolContext, ToolError};

use super::{
    launch,
    process::{self, Limits},
};

/// A program that serves as a tool: a `[tools.NAME]` table, or a manifest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProgramConfig {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// When to use the tool, with an example argument.
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
    /// What a call does to the world. Anything but a read asks for approval.
    pub effect: Effect,
    /// Environment variables, by value.
    pub env: BTreeMap<String, String>,
    /// Environment variables to hand down, by name.
    pub pass_env: Vec<String>,
    /// How many seconds a call may take.
    pub timeout_s: u64,
}

impl Default for ProgramConfig {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            description: String::new(),
            parameters: json!({"type": "object", "properties": {}}),
            effect: Effect::Write,
            env: BTreeMap::new(),
            pass_env: Vec::new(),
            timeout_s: 120,
        }
    }
}

impl ProgramConfig {
    /// Names what would make every call fail.
    pub(super) fn check(&self) -> Result<(), String> {
        if self.command.is_empty() {
            return Err(r#"`command` is missing, as in command = ["python3", "tool.py"]"#.into());
        }
        if !self.parameters.is_object() {
            return Err("`parameters` must be a JSON Schema, written as a table or object".into());
        }
        Ok(())
    }
}

pub(super) struct Program {
    pub name: String,
    pub config: ProgramConfig,
}

#[async_trait]
impl Tool for Program {
    fn spec(&self) -> ToolSpec {
        let ProgramConfig { description, parameters, effect, .. } = &self.config;
        ToolSpec::new(&self.name, description, parameters.clone(), *effect)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        let config = &self.config;
        let mut command = launch::from_words(&config.command, context.workdir())?;
        launch::pass_environment(&mut command, &config.pass_env, &config.env);
        launch::pass_context(&mut command, context);
        let time = Duration::from_secs(config.timeout_s);
        let limits = Limits { time, stdout_bytes: 3_900_000, stderr_bytes: 8_000 };
        let finished = process::run(command, format!("{arguments}\n").as_bytes(), limits)
            .await
            .map_err(|error| launch::spawn_failure(&config.command, &error))?;
        if !finished.succeeded() {
            return Err(finished.failure(&self.name).into());
        }
        Ok(finished.stdout)
    }
}
