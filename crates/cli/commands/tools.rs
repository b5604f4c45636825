//! `tools` and `login`.

use clap::{Args, Subcommand};
use serde_json::json;
use taskloom_engine::CallResult;
use taskloom_tool::GroupInfo;

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunFlags},
    input,
    output::{self, one_line},
    signals::interruptible,
};

/// List the tool groups, or try one tool by hand
#[derive(Args, Debug)]
#[command(after_help = r#"Examples:
  taskloom tools
  taskloom tools call calculator '{"expression": "0.1 + 0.2"}'"#)]
pub struct Tools {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Call one tool as an agent would, and print its result
    Call {
        /// The tool's name
        name: String,
        /// Its arguments as a JSON object, or - for standard input
        #[arg(default_value = "{}", value_name = "ARGUMENTS_JSON")]
        arguments: String,
    },
}

impl Tools {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = self.flags.engine(global)?;
        let options = self.flags.attended_options()?;
        let Some(Action::Call { name, arguments }) = self.action else {
            return interruptible(async {
                let groups = engine.tool_groups(options).await?;
                output::json_or_lines(global.json, &groups, || groups.iter().flat_map(describe))?;
                Ok(Exit::Success)
            })
            .await;
        };
        let arguments = input::text_or_stdin(arguments)?;
        interruptible(async {
            let CallResult { ok, text, doubts, notes, .. } =
                engine.call_tool(&name, &arguments, options).await?;
            notes.iter().for_each(output::note);
            if global.json {
                output::json(&json!({"ok": ok, "result": text, "doubts": doubts}))?;
            } else {
                output::line(&text)?;
            }
            Ok(Exit::success_if(ok))
        })
        .await
    }
}

/// Log in to a remote MCP server, in a browser
#[derive(Args, Debug)]
pub struct Login {
    /// The server's name in the config
    server: String,
}

impl Login {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        interruptible(async {
            let show = |url: &str| {
                output::note(format_args!("Open this in a browser on this machine:\n{url}"))
            };
            engine.log_in(&self.server, show).await?;
            output::json_or_lines(global.json, &json!({"server": self.server}), || {
                [format!("Logged in to {}", self.server)]
            })?;
            Ok(Exit::Success)
        })
        .await
    }
}

fn describe(group: &GroupInfo) -> impl Iterator<Item = String> {
    let mark = if group.asks { " (asks first)" } else { "" };
    let tools = group.tools.iter().map(|tool| {
        let fields = tool.parameters["properties"].as_object().into_iter().flat_map(|it| it.keys());
        let required = tool.parameters["required"].as_array();
        let fields = fields.map(|field| match required {
            Some(required) if required.iter().any(|name| name == field) => field.clone(),
            _ => format!("{field}?"),
        });
        format!("    {}({})", tool.name, fields.collect::<Vec<_>>().join(", "))
    });
    let about = group
        .error
        .as_ref()
        .map_or(group.description.clone(), |error| format!("unavailable: {error}"));
    let heading = format!("{}{mark}: {}", group.name, one_line(&about, 400));
    std::iter::once(heading).chain(tools)
}
