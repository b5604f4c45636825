//! `worker`.

use clap::Args;

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunFlags},
};

/// Do the tasks of runs that were started with a [temporal] config
#[derive(Args, Debug)]
#[command(
    after_help = "No run gets a folder, a tool group, a waiver or a limit beyond the worker's own.

Examples:
  taskloom worker --concurrency 4 --workdir /srv/projects
  taskloom worker --tools read,write --allow write"
)]
pub struct Worker {
    #[command(flatten)]
    flags: RunFlags,
}

impl Worker {
    #[cfg(feature = "temporal")]
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        use crate::{output::note, signals::Signals};

        let engine = self.flags.engine(global)?;
        let bounds = self.flags.options()?;
        let mut signals = Signals::listen()?;
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let second_signal = async {
            signals.next().await;
            note(format_args!("Stopping once the tasks under way are done, or at another signal."));
            let _ = stop.send(());
            signals.next().await
        };
        note(format_args!("The worker is starting. Ctrl-C stops it."));
        tokio::select! {
            ended = taskloom_temporal::work(engine, bounds, async { drop(stopped.await) }) => ended?,
            _ = second_signal => return Ok(Exit::Interrupted),
        }
        Ok(Exit::Success)
    }

    #[cfg(not(feature = "temporal"))]
    pub async fn run(self, _: &GlobalFlags) -> anyhow::Result<Exit> {
        let advice =
            "a worker needs the `temporal` feature: build taskloom with `--features temporal`";
        Err(crate::exit::BadUsage(advice.into()).into())
    }
}
