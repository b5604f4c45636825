//! `chat`. Each turn is a run of one agent that follows the turn before it.

mod bookmark;
mod prompt;

use clap::Args;
use taskloom_engine::{Engine, ErrorKind, RunRequest};
use taskloom_protocol::{Plan, Report, TaskSpec};
use tokio::task::JoinSet;

use self::{
    bookmark::{Bookmark, ChatFiles},
    prompt::Prompt,
};
use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunFlags},
    output,
    signals::Signals,
    watch::Watcher,
};

const HELP: &str = "/reset starts afresh, /exit or Ctrl-D leaves, and Ctrl-C stops a turn.";

/// Talk with one agent that has tools and memory
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom chat
  taskloom chat --continue
  taskloom chat --instructions support.md --tools support --namespace support")]
pub struct Chat {
    /// Go on with the last conversation of this folder and namespace
    #[arg(short, long = "continue")]
    continues: bool,
    /// Talk with this specialist, from the config's [agents]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
}

struct Conversation<'a> {
    global: &'a GlobalFlags,
    flags: &'a RunFlags,
    engine: Engine,
    folder: ChatFiles,
    bookmark: Bookmark,
    signals: Signals,
    /// The answered turns that are still being written to memory.
    summarising: JoinSet<Result<Report, taskloom_engine::Error>>,
    must_quit: bool,
    has_begun: bool,
}

impl Chat {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let mut conversation = Conversation::open(global, &self.flags, self.continues).await?;
        conversation.choose(self.agent).await?;
        let mut prompt = Prompt::new(conversation.folder.history())?;
        if prompt.is_interactive() {
            output::note(HELP);
        }
        let mut exit = Exit::Success;
        loop {
            let line = tokio::select! {
                line = prompt.next() => line?,
                _ = conversation.signals.next() => return Ok(Exit::Interrupted),
            };
            conversation.print_warnings();
            match line.as_deref().map(str::trim) {
                None | Some("/exit" | "/quit") => break,
                Some("") => {}
                Some("/reset") => conversation.reset()?,
                Some(word) if is_command(word) => output::note(HELP),
                Some(message) => match conversation.turn(message).await? {
                    _ if conversation.must_quit => return Ok(Exit::Interrupted),
                    // A script must learn that a turn went wrong. A person has seen it.
                    ended if ended != Exit::Success && !prompt.is_interactive() => exit = ended,
                    _ => {}
                },
            }
        }
        conversation.close(prompt.is_interactive()).await;
        Ok(exit)
    }
}

/// `/word`, as against a message that begins with a path.
fn is_command(line: &str) -> bool {
    line.strip_prefix('/').is_some_and(|word| word.chars().all(|c| c.is_ascii_alphabetic()))
}

/// The engine for the next turn, with the config as it is now. A turn that was pruned is forgotten.
async fn engine_after(
    engine: &Engine,
    bookmark: &mut Bookmark,
) -> Result<Engine, taskloom_engine::Error> {
    let Some(run) = &bookmark.last_turn else { return engine.up_to_date() };
    match engine.for_run(run).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bookmark.last_turn = None;
            engine.up_to_date()
        }
        continuing => continuing,
    }
}

impl<'a> Conversation<'a> {
    async fn open(
        global: &'a GlobalFlags,
        flags: &'a RunFlags,
        continues: bool,
    ) -> anyhow::Result<Self> {
        let engine = flags.interactive_engine(global, &flags.options()?)?;
        let folder = ChatFiles::open(engine.home(), flags)?;
        let mut bookmark = if continues { folder.load()? } else { Bookmark::default() };
        engine_after(&engine, &mut bookmark).await?;
        if continues && bookmark.last_turn.is_none() {
            output::note("There is no conversation to continue here, so this is a new one.");
        }
        bookmark.options = flags.over(bookmark.options)?.workdir(&folder.workdir);
        let signals = Signals::listen()?;
        let summarising = JoinSet::new();
        Ok(Self {
            global,
            flags,
            engine,
            folder,
            bookmark,
            signals,
            summarising,
            must_quit: false,
            has_begun: false,
        })
    }

    /// A continued conversation keeps its specialist. An unknown one is refused before the first turn.
    async fn choose(&mut self, agent: Option<String>) -> anyhow::Result<()> {
        self.bookmark.agent = agent.or(self.bookmark.agent.take());
        let mut task = TaskSpec::new("chat", "Talk.");
        task.agent.clone_from(&self.bookmark.agent);
        let engine = engine_after(&self.engine, &mut self.bookmark).await?;
        Ok(engine.check(&Plan::new("", vec![task]), self.bookmark.options.clone())?)
    }

    async fn turn(&mut self, message: &str) -> anyhow::Result<Exit> {
        let engine = engine_after(&self.engine, &mut self.bookmark).await?;
        let earlier = self.bookmark.last_turn.clone().filter(|_| !self.bookmark.is_reset);
        let request = match &self.bookmark.agent {
            Some(name) => RunRequest::specialist(name, message),
            None => RunRequest::agent(message),
        };
        let request = request.options(self.bookmark.options.clone());
        let mut run = engine.start(earlier.into_iter().fold(request, RunRequest::after)).await?;
        self.bookmark.last_turn = Some(run.id().clone());
        self.bookmark.is_reset = false;
        self.folder.save(&self.bookmark)?;

        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let mut watcher = Watcher::of_turn(self.global, self.flags, is_first);
        let followed = watcher.follow(&mut run, &mut self.signals).await;
        self.must_quit = followed.must_quit;
        if !followed.is_summarising || followed.must_quit {
            return watcher.conclude(&run.report().await?);
        }
        self.summarising.spawn(run.report());
        watcher.leave()
    }

    fn reset(&mut self) -> anyhow::Result<()> {
        self.bookmark.is_reset = true;
        output::note("The conversation starts afresh. Long-term memory is kept.");
        self.folder.save(&self.bookmark)
    }

    fn print_warnings(&mut self) {
        while let Some(ended) = self.summarising.try_join_next() {
            print_late_warnings(ended.ok().and_then(Result::ok));
        }
    }

    /// Waits for the memory to be written, unless a signal says not to.
    async fn close(mut self, is_interactive: bool) {
        if is_interactive && !self.summarising.is_empty() {
            output::note("Saving to memory… (Ctrl-C skips that)");
        }
        loop {
            tokio::select! {
                ended = self.summarising.join_next() => match ended {
                    Some(ended) => print_late_warnings(ended.ok().and_then(Result::ok)),
                    None => return,
                },
                _ = self.signals.next() => return,
            }
        }
    }
}

fn print_late_warnings(report: Option<Report>) {
    for warning in report.into_iter().flat_map(|report| report.warnings) {
        output::note(format_args!("warning: {warning}"));
    }
}
