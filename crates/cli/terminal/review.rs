//! The review of a plan before it runs. Only an edit that passes the checks can be accepted.

use std::{env, fs, path::Path};

use anyhow::{Context, ensure};
use taskloom_protocol::{Plan, Review};
use tempfile::TempPath;
use tokio::process::Command;

use super::{TerminalApprover, keyboard::ask};
use crate::output;

const MENU: &str = "[a]ccept, [e]dit, [c]hange (tell the planner), [q]uit: ";

pub async fn review(approver: &TerminalApprover, proposed: &Plan) -> Review {
    let mut edited: Option<Plan> = None;
    output::note(taskloom_plan::draw::text(proposed));
    loop {
        let Some(choice) = ask(MENU).await else { return Review::Reject };
        match choice.to_lowercase().as_str() {
            "a" | "accept" | "y" | "yes" => return edited.map_or(Review::Accept, Review::Replace),
            "e" | "edit" => {
                match edit(approver, edited.as_ref().unwrap_or(proposed)).await {
                    Ok(plan) => edited = plan.or(edited),
                    Err(error) => output::note(format_args!("error: {error:#}")),
                }
                output::note(format_args!(
                    "\n{}",
                    taskloom_plan::draw::text(edited.as_ref().unwrap_or(proposed))
                ));
            }
            "c" | "change" => {
                let wish = ask("What should change? ").await.filter(|wish| !wish.is_empty());
                let Some(mut wish) = wish else { continue };
                if let Some(plan) = edited {
                    wish +=
                        &format!("\nStart from the user's own edit: {}", serde_json::json!(plan));
                }
                return Review::Revise(wish);
            }
            "q" | "quit" | "n" | "no" => return Review::Reject,
            _ => {}
        }
    }
}

/// The plan as the person saved it, or `None` if they gave up.
async fn edit(approver: &TerminalApprover, plan: &Plan) -> anyhow::Result<Option<Plan>> {
    let file: TempPath =
        tempfile::Builder::new().prefix("plan-").suffix(".toml").tempfile()?.into_temp_path();
    fs::write(&file, taskloom_plan::to_text(plan, &file))?;
    loop {
        open_editor(&file).await?;
        let checked =
            taskloom_plan::load(&file).map_err(taskloom_engine::Error::from).and_then(|edited| {
                approver.engine.check(&edited, approver.options.clone()).map(|()| edited)
            });
        match checked {
            Ok(edited) if edited.goal != plan.goal || !edited.inputs.is_empty() => {
                output::note("error: only the tasks can be edited here, not the goal or inputs");
            }
            Ok(edited) => return Ok(Some(edited)),
            Err(defect) => output::note(format_args!("error: {defect}")),
        }
        let again = ask("Edit again? [Y]es, [n]o (drop this edit): ").await;
        if again.is_none_or(|answer| answer.starts_with(['n', 'N'])) {
            return Ok(None);
        }
    }
}

async fn open_editor(file: &Path) -> anyhow::Result<()> {
    let named = ["VISUAL", "EDITOR"].into_iter().flat_map(env::var).find(|name| !name.is_empty());
    let editor = named.as_deref().unwrap_or("vi");
    // By convention the variable is a shell command, which may have arguments.
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{editor} \"$1\"")).arg("sh").arg(file);
    // Standard output may be a pipe that waits for the answer.
    command.stdout(std::io::stderr()).kill_on_drop(true);
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.ends_with("_KEY") || name.ends_with("_TOKEN")) {
            command.env_remove(name);
        }
    }
    let status = command.status().await.context("cannot start the editor")?;
    ensure!(status.success(), "`{editor}` ended with {status}; set EDITOR to your editor");
    Ok(())
}
