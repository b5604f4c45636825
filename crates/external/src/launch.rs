//! Turns a configured command into one that can be spawned. No child inherits our environment.

use std::{collections::BTreeMap, env, io, path::Path};

use taskloom_tool::ToolContext;
use tokio::process::Command;

/// What nearly every program needs, and no key is kept in.
const INHERITED: [&str; 9] =
    ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];

const IDEMPOTENCY_KEY: &str = "TASKLOOM_IDEMPOTENCY_KEY";
const WORKSPACE: &str = "TASKLOOM_WORKSPACE";

/// Stands in a command for the folder of the config or manifest that declares it.
const CONFIG_DIR: &str = "{config_dir}";

/// A command that runs `program` in `workdir` with the minimal environment.
pub(super) fn minimal(program: impl AsRef<Path>, workdir: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(workdir).env_clear();
    command.envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command
}

/// As [`minimal`], for a program and its arguments.
pub(super) fn from_words(words: &[String], workdir: &Path) -> Result<Command, String> {
    let (program, arguments) = words.split_first().ok_or("`command` is empty")?;
    let mut command = minimal(program, workdir);
    command.args(arguments);
    Ok(command)
}

/// Adds the variables that a config passes by name, where they are set, and by value.
pub(super) fn pass_environment(
    command: &mut Command,
    by_name: &[String],
    by_value: &BTreeMap<String, String>,
) {
    command.envs(by_name.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command.envs(by_value);
}

/// Adds the variables that say which call the command serves.
pub(super) fn pass_context(command: &mut Command, context: &ToolContext) {
    command.env(IDEMPOTENCY_KEY, context.idempotency_key());
    pass_workspace(command, context.workspace());
}

pub(super) fn pass_workspace(command: &mut Command, workspace: Option<&str>) {
    command.envs(workspace.map(|name| (WORKSPACE, name)));
}

/// Puts `config_dir` in for `{config_dir}`.
pub fn expand_config_dir(words: &mut [String], config_dir: &Path) {
    for word in words {
        *word = word.replace(CONFIG_DIR, &config_dir.to_string_lossy());
    }
}

/// Says why `words` could not be spawned.
pub(super) fn spawn_failure(words: &[String], error: &io::Error) -> String {
    let program = words.first().map_or("", String::as_str);
    let advice = match error.kind() {
        io::ErrorKind::NotFound if program.contains(' ') => {
            "; no shell splits `command`, so give each argument as a string of its own"
        }
        io::ErrorKind::NotFound => {
            "; it is looked for on PATH or, with a `/`, in the working folder"
        }
        _ => "",
    };
    format!("cannot start `{program}`: {error}{advice}")
}
