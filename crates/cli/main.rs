//! The `taskloom` command: a thin client of the `taskloom` library.

mod commands;
mod exit;
mod flags;
mod input;
mod output;
mod saving;
mod signals;
mod summary;
mod telemetry;
mod terminal;
mod watch;

use std::{panic, process::ExitCode};

use clap::Parser;

use crate::{commands::Cli, exit::Exit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // By default it keeps freed memory for a second, which adds a quarter to a large rerun's peak.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    let cli = Cli::parse();
    // A tool's panic becomes its result, so printing it too would only tear the display.
    panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    let exit = run(cli).unwrap_or_else(|error| {
        output::note(format_args!("error: {error:#}"));
        Exit::of_error(&error)
    });
    exit.into()
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    let _telemetry = telemetry::install(cli.is_service());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = panic::catch_unwind(panic::AssertUnwindSafe(|| runtime.block_on(cli.run())));
    // A thread may be stuck in a read of the terminal or of a file.
    runtime.shutdown_background();
    ended.unwrap_or_else(|_| anyhow::bail!("taskloom hit a bug; RUST_LOG=error shows where"))
}
