//! `init`, `doctor` and `completions`.

use std::{env, fs, io, io::Write, path::PathBuf};

use anyhow::Context;
use clap::{Args, CommandFactory};
use serde_json::json;
use taskloom_engine::{Checkup, Config};
use taskloom_model::Diagnosis;

use super::Cli;
use crate::{
    exit::{BadUsage, Exit},
    flags::{GlobalFlags, RunFlags},
    output,
};

/// Write a commented config file
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom init --base-url http://127.0.0.1:8080/v1 --model some-model
  taskloom init --config team.toml")]
pub struct Init {
    /// The OpenAI-compatible endpoint to put in it
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model's name to put in it
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Replace the file if there is one
    #[arg(long)]
    force: bool,
}

impl Init {
    pub fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let named =
            env::var_os("TASKLOOM_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = global.config.clone().or(named).or_else(Config::default_path);
        let path =
            path.ok_or_else(|| BadUsage("there is no config folder; give --config".into()))?;
        let setting = |key: &str, value: &Option<String>, example: &str| match value {
            Some(value) => format!("{key} = {}", toml::Value::from(value.as_str())),
            None => format!("# {key} = \"{example}\""),
        };
        let text = format!(
            include_str!("config.template"),
            base_url = setting("base_url", &self.base_url, "http://127.0.0.1:8080/v1"),
            name = setting("name", &self.model, "some-model"),
        );
        Config::from_toml(&text)?;

        let shown = path.display();
        let cannot_write = || format!("cannot write {shown}");
        path.parent().map_or(Ok(()), fs::create_dir_all).with_context(cannot_write)?;
        match if self.force { fs::File::create(&path) } else { fs::File::create_new(&path) } {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(BadUsage(format!("{shown} exists; --force replaces it")).into());
            }
            file => file.and_then(|mut file| file.write_all(text.as_bytes())),
        }
        .with_context(cannot_write)?;
        output::json_or_lines(global.json, &json!({"path": shown.to_string()}), || {
            [shown.to_string()]
        })?;
        let flag = global.config.as_ref().map(|_| format!(" --config {shown}")).unwrap_or_default();
        output::note(format_args!("Edit that file, then try it: taskloom doctor{flag}"));
        Ok(Exit::Success)
    }
}

/// Try the configured models and tools for real, and say what mends each failure
#[derive(Args, Debug)]
pub struct Doctor {
    #[command(flatten)]
    flags: RunFlags,
}

impl Doctor {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = self.flags.engine(global)?;
        let models = engine.diagnose().await?;
        let tools = engine.diagnose_tools(self.flags.options()?).await?;
        // The document is a list of models, so the tools go with the first.
        let mut document = json!(models);
        document.get_mut(0).into_iter().for_each(|first| first["tools"] = json!(tools));
        output::json_or_lines(global.json, &document, || {
            let of_models = models.iter().flat_map(|Checkup { role, agent, checks, .. }| {
                let who = agent.clone().unwrap_or_else(|| role.to_string());
                let heading = (models.len() > 1).then(|| format!("The {who}'s model:"));
                heading.into_iter().chain(checks.iter().map(row))
            });
            let heading = (models.len() > 1 && !tools.is_empty()).then(|| "The tools:".to_owned());
            of_models.chain(heading).chain(tools.iter().map(row))
        })?;
        let are_models_sound = models.iter().flat_map(|model| &model.checks).all(|it| it.passed);
        if !are_models_sound {
            output::note(format_args!(
                "Settings go under [model] in the config file, which `taskloom init` writes."
            ));
        }
        Ok(Exit::success_if(are_models_sound && tools.iter().all(|it| it.passed)))
    }
}

fn row(Diagnosis { check, passed, detail, fix, .. }: &Diagnosis) -> String {
    let verdict = match (passed, fix) {
        (false, _) => "FAIL",
        (true, Some(_)) => "note",
        (true, None) => "ok",
    };
    let fix = fix.as_ref().map(|fix| format!("\n{:<19}Fix: {fix}", "")).unwrap_or_default();
    format!("{verdict:<4}  {check:<11}  {detail}{fix}")
}

/// Print a completion script for a shell
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom completions bash > ~/.local/share/bash-completion/completions/taskloom
  taskloom completions fish > ~/.config/fish/completions/taskloom.fish")]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "taskloom", &mut script);
        output::data(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Success)
    }
}
