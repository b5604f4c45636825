//! The flags that commands share, and the engine and options that they make. An option is set only
//! when its flag was given, so that what a run remembers holds.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use jiff::{Span, SpanRelativeTo};
use taskloom_engine::{Config, Engine, EngineBuilder, RunOptions};
use taskloom_protocol::RunId;

use crate::{
    input,
    terminal::{self, TerminalApprover},
};

/// The flags of every command.
#[derive(Args, Debug)]
pub struct GlobalFlags {
    /// The config file [default: $TASKLOOM_CONFIG, else config.toml in the user's config folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl GlobalFlags {
    pub fn config(&self) -> Result<Config, taskloom_engine::Error> {
        self.config
            .as_ref()
            .map_or_else(Config::discover, |path| Ok(Config::load(path)?.with_env()))
    }

    /// An engine for a command that needs no model.
    pub fn engine(&self) -> Result<Engine, taskloom_engine::Error> {
        builder(self.config()?).build()
    }
}

/// The run that a command is about.
#[derive(Args, Debug)]
pub struct RunArg {
    /// A run's id, a unique prefix of one, or `last`
    run: String,
}

impl RunArg {
    pub async fn resolve(&self, engine: &Engine) -> Result<RunId, taskloom_engine::Error> {
        engine.runs().resolve(&self.run).await
    }

    /// For a command that must not reach into another folder by surprise.
    pub async fn resolve_here(&self, engine: &Engine) -> Result<RunId, taskloom_engine::Error> {
        engine.runs().resolve_here(&self.run).await
    }
}

/// The flags of the commands that run agents or tools.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Run options")]
pub struct RunFlags {
    /// An OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1
    #[arg(long, global = true, value_name = "URL")]
    pub base_url: Option<String>,
    /// The model's name at that endpoint
    #[arg(long, global = true, value_name = "NAME")]
    pub model: Option<String>,
    /// The folder that tools work in [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    pub workdir: Option<PathBuf>,
    /// Offer only this tool group; repeat for more [default: all]
    #[arg(long, global = true, value_name = "GROUP", value_delimiter = ',')]
    pub tools: Vec<String>,
    /// Let this group's tools run without approval; repeat for more
    #[arg(long, global = true, value_name = "GROUP", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// A file of text to add to the agents' system prompts; repeat for more
    #[arg(long, global = true, value_name = "FILE")]
    pub instructions: Vec<PathBuf>,
    /// Do not read the working folder's AGENTS.md
    #[arg(long, global = true)]
    pub no_agents_md: bool,
    /// Offer no skills
    #[arg(long, global = true)]
    pub no_skills: bool,
    /// How many tasks run at once
    #[arg(long, global = true, value_name = "N")]
    pub concurrency: Option<usize>,
    /// The most tokens that the whole run may use
    #[arg(long, global = true, value_name = "N")]
    pub max_tokens: Option<u64>,
    /// The most that the whole run may cost; the model needs a price
    #[arg(long, global = true, value_name = "USD")]
    pub max_cost: Option<f64>,
    /// The longest that the run may take, such as 90s or 10m
    #[arg(long, global = true, value_name = "TIME", value_parser = duration_or_seconds)]
    pub timeout: Option<Duration>,
    /// A memory of this name, for any folder [default: the working folder's own]
    #[arg(long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Neither read nor write long-term memory
    #[arg(long, global = true)]
    pub no_memory: bool,
    /// Print events as they happen, as JSON Lines
    #[arg(long, global = true)]
    pub events: bool,
}

impl RunFlags {
    /// The config with `--base-url` and `--model` on top.
    pub fn config(&self, global: &GlobalFlags) -> Result<Config, taskloom_engine::Error> {
        let config = self.base_url.iter().fold(global.config()?, Config::base_url);
        Ok(self.model.iter().fold(config, Config::model))
    }

    /// An engine that asks nobody for approval.
    pub fn engine(&self, global: &GlobalFlags) -> Result<Engine, taskloom_engine::Error> {
        builder(self.config(global)?).build()
    }

    /// An engine that asks at the terminal, if there is one. `options` are for checking edited plans.
    pub fn interactive_engine(
        &self,
        global: &GlobalFlags,
        options: &RunOptions,
    ) -> Result<Engine, taskloom_engine::Error> {
        let config = self.config(global)?;
        if !terminal::is_interactive() {
            return builder(config).build();
        }
        let engine = builder(config.clone()).build()?;
        builder(config).approver(TerminalApprover { engine, options: options.clone() }).build()
    }

    pub fn options(&self) -> anyhow::Result<RunOptions> {
        self.over(RunOptions::default())
    }

    /// The options of a run whose agents may ask questions, if a person is at the terminal.
    pub fn attended_options(&self) -> anyhow::Result<RunOptions> {
        let options = self.options()?;
        Ok(if terminal::is_interactive() { options.attended(true) } else { options })
    }

    /// `options`, changed by the flags that were given.
    pub fn over(&self, mut options: RunOptions) -> anyhow::Result<RunOptions> {
        for (index, file) in self.instructions.iter().enumerate() {
            options = match (index, file == "-") {
                (0, true) => options.instructions(input::read(file, input::PROMPT_MIB)?),
                (_, true) => options.and_instructions(input::read(file, input::PROMPT_MIB)?),
                (0, false) => options.instructions_file(file)?,
                (_, false) => options.and_instructions_file(file)?,
            };
        }
        if self.no_agents_md {
            options = options.agents_md(false);
        }
        if self.no_skills {
            options = options.skills(false);
        }
        options = self.workdir.iter().fold(options, RunOptions::workdir);
        options = self.allow.iter().fold(options, RunOptions::allow);
        options = self.concurrency.into_iter().fold(options, RunOptions::concurrency);
        options = self.max_tokens.into_iter().fold(options, RunOptions::max_tokens);
        options = self.max_cost.into_iter().fold(options, RunOptions::max_cost);
        options = self.timeout.into_iter().fold(options, RunOptions::timeout);
        options = self.namespace.iter().fold(options, RunOptions::namespace);
        if !self.tools.is_empty() {
            options = options.tools(&self.tools);
        }
        Ok(if self.no_memory { options.memory(false) } else { options })
    }
}

/// Every engine begins here, so that each can hand its runs to workers.
pub fn builder(config: Config) -> EngineBuilder {
    let builder = Engine::builder(config);
    #[cfg(feature = "temporal")]
    let builder = taskloom_temporal::enable(builder);
    builder
}

/// Parses `90s`, `1h 30m` or `30d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span = text.parse::<Span>();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let unsigned = signed.and_then(Duration::try_from);
    unsigned.map_err(|_| "give a number with its unit, such as 90s, 10m, 2h or 30d".into())
}

fn duration_or_seconds(text: &str) -> Result<Duration, String> {
    duration(text).or_else(|_| duration(&format!("{text}s")))
}

/// Parses `name=value`.
pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
