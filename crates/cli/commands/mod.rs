//! The command line. Each command is a struct of its arguments with a `run` method.

mod cells;
mod changes;
mod chat;
mod comparison;
mod decisions;
mod eval;
mod history;
mod memory;
mod migrate;
mod plan;
mod replay;
mod report;
mod rerun;
mod rows;
mod run;
mod serve;
mod setup;
mod show;
mod steer;
mod tools;
mod worker;

use clap::{Parser, Subcommand};

use crate::{exit::Exit, flags::GlobalFlags};

/// Plan a goal as a graph of agent tasks, and run it like a build
#[derive(Debug, Parser)]
#[command(name = "taskloom", version, after_help = include_str!("examples.txt"))]
#[command(after_long_help = concat!(include_str!("examples.txt"), include_str!("shapes.txt")))]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalFlags,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(run::Run),
    Plan(plan::Plan),
    Check(plan::Check),
    Chat(chat::Chat),
    Runs(history::Runs),
    Show(show::Show),
    Rows(rows::Rows),
    Cells(cells::Cells),
    Review(cells::Review),
    Confirm(decisions::Confirm),
    Correct(decisions::Correct),
    TakeBack(decisions::TakeBack),
    Decisions(decisions::Decisions),
    Report(report::Report),
    Resume(run::Resume),
    Rerun(rerun::Rerun),
    Replay(replay::Replay),
    Export(replay::Export),
    Prune(history::Prune),
    Migrate(migrate::Migrate),
    Approve(steer::Approve),
    Deny(steer::Deny),
    Answer(steer::Answer),
    Cancel(steer::Cancel),
    Diff(changes::Diff),
    Undo(changes::Undo),
    Memory(memory::Memory),
    Tools(tools::Tools),
    Login(tools::Login),
    Serve(serve::Serve),
    Mcp(serve::Mcp),
    Worker(worker::Worker),
    Init(setup::Init),
    Doctor(setup::Doctor),
    Eval(eval::Eval),
    Completions(setup::Completions),
}

impl Cli {
    pub fn is_service(&self) -> bool {
        matches!(self.command, Command::Serve(_) | Command::Worker(_))
    }

    pub async fn run(self) -> anyhow::Result<Exit> {
        let global = &self.global;
        match self.command {
            Command::Run(command) => command.run(global).await,
            Command::Plan(command) => command.run(global).await,
            Command::Check(command) => command.run(global),
            Command::Chat(command) => command.run(global).await,
            Command::Runs(command) => command.run(global).await,
            Command::Show(command) => command.run(global).await,
            Command::Rows(command) => command.run(global).await,
            Command::Cells(command) => command.run(global).await,
            Command::Review(command) => command.run(global).await,
            Command::Confirm(command) => command.run(global).await,
            Command::Correct(command) => command.run(global).await,
            Command::TakeBack(command) => command.run(global).await,
            Command::Decisions(command) => command.run(global).await,
            Command::Report(command) => command.run(global).await,
            Command::Resume(command) => command.run(global).await,
            Command::Rerun(command) => command.run(global).await,
            Command::Replay(command) => command.run(global).await,
            Command::Export(command) => command.run(global).await,
            Command::Prune(command) => command.run(global).await,
            Command::Migrate(command) => command.run(global).await,
            Command::Approve(command) => command.run(global).await,
            Command::Deny(command) => command.run(global).await,
            Command::Answer(command) => command.run(global).await,
            Command::Cancel(command) => command.run(global).await,
            Command::Diff(command) => command.run(global).await,
            Command::Undo(command) => command.run(global).await,
            Command::Memory(command) => command.run(global).await,
            Command::Tools(command) => command.run(global).await,
            Command::Login(command) => command.run(global).await,
            Command::Serve(command) => command.run(global).await,
            Command::Mcp(command) => command.run(global).await,
            Command::Worker(command) => command.run(global).await,
            Command::Init(command) => command.run(global),
            Command::Doctor(command) => command.run(global).await,
            Command::Eval(command) => command.run(global).await,
            Command::Completions(command) => command.run(),
        }
    }
}
