//! Holds each of a sandboxed command's operations on a path until the folder's
//! [`CommandView`] has judged it. This is bookkeeping: what a command may reach is up to the mounts.

mod activity;
mod listing;
mod seccomp;
mod system_calls;

use std::{
    fs, io,
    io::{PipeReader, PipeWriter},
    sync::{LazyLock, mpsc},
    thread,
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use taskloom_folder::{CommandView, Operation, Trace, Verdict};
use tokio::{runtime::Handle, sync::oneshot};

use self::{
    activity::Activity,
    seccomp::{Listener, Notification, Reply},
    system_calls::Request,
};

/// How soon after a command has finished with a file we note what it left there.
const NOTE_EVERY: Duration = Duration::from_millis(10);

/// Whether commands can be supervised here. That takes Linux 5.19, and leave to read a child's memory.
pub(super) fn is_available() -> bool {
    static IS_AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let can_filter = || Listener::filter_this_thread(&[], &[]).is_ok();
        !matches!(scope.trim(), "2" | "3") && thread::spawn(can_filter).join().unwrap_or(false)
    });
    *IS_AVAILABLE
}

/// A command that is being supervised. Once this is dropped, it can change no more paths.
pub(super) struct Supervision {
    /// Closing it ends the supervisor.
    _stop: PipeWriter,
    /// Closing it ends the thread that started the command, and so the command.
    _parent: mpsc::Sender<()>,
    trace: oneshot::Receiver<Trace>,
}

impl Supervision {
    /// Calls `spawn` on a thread whose children are supervised.
    pub async fn start<T: Send + 'static>(
        view: CommandView,
        spawn: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<(Self, T)> {
        let (stopped, stop) = io::pipe()?;
        let (parent, ended) = mpsc::channel::<()>();
        let (give_listener, listener) = mpsc::channel();
        let (give_child, child) = oneshot::channel();
        let (give_trace, trace) = oneshot::channel();
        let held = system_calls::held(view.has_overlay());
        let activity = Activity::default();
        let runtime = Handle::current();

        thread::Builder::new().name("supervisor".into()).spawn(move || {
            let mut supervisor = Supervisor { view, activity };
            if let Ok(listener) = listener.recv() {
                supervisor.serve(&listener, &stopped);
                supervisor.activity.take_in_events();
                supervisor.note_other_writers();
            }
            _ = give_trace.send(supervisor.view.end());
        })?;
        // A filter binds the thread that asks for it, and whatever that thread starts.
        thread::Builder::new().name("command".into()).spawn(move || {
            let _runtime = runtime.enter();
            let filtered = Listener::filter_this_thread(&held, system_calls::REFUSED);
            let sent = filtered.map(|listener| drop(give_listener.send(listener)));
            _ = give_child.send(sent.and_then(|()| spawn()));
            _ = ended.recv();
        })?;
        let supervision = Self { _stop: stop, _parent: parent, trace };
        Ok((supervision, child.await.map_err(io::Error::other)??))
    }

    /// What the command did to the folder.
    pub async fn end(self) -> Trace {
        let Self { _stop: stop, _parent: parent, trace } = self;
        drop((stop, parent));
        trace.await.unwrap_or_else(|_| Trace {
            untracked: Some("the command's supervisor failed".to_owned()),
            ..Trace::default()
        })
    }
}

struct Supervisor {
    view: CommandView,
    activity: Activity,
}

impl Supervisor {
    fn serve(&mut self, listener: &Listener, stopped: &PipeReader) {
        let tick = Timespec::try_from(NOTE_EVERY).ok();
        let mut next_note = Instant::now() + NOTE_EVERY;
        loop {
            let mut sources =
                [PollFd::new(listener, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
            _ = poll(&mut sources, tick.as_ref().filter(|_| self.activity.is_expecting()));
            if !sources[1].revents().is_empty() {
                return;
            }
            if sources[0].revents().contains(PollFlags::IN)
                && let Ok(notification) = listener.receive()
            {
                listener.reply(&notification, self.answer(&notification));
            }
            let began = Instant::now();
            if began >= next_note {
                self.activity.take_in_events();
                self.note_other_writers();
                self.activity.finished().iter().for_each(|path| self.view.note_finished(path));
                // Noting reads the files, which is to take a small part of the command's time.
                next_note = Instant::now() + NOTE_EVERY.max(began.elapsed() * 10);
            }
        }
    }

    fn note_other_writers(&mut self) {
        self.activity.written_by_others().iter().for_each(|path| self.view.note_other_writer(path));
    }

    fn judge(&mut self, operation: &Operation, thread: u32) -> Reply {
        if operation.is_change() {
            // A save must be known before the command is let at the same file again.
            self.activity.take_in_events();
            self.activity.check_close(operation, thread);
            self.note_other_writers();
        }
        match self.view.judge(operation, thread) {
            Verdict::Proceed => {
                self.activity.expect(operation, self.view.root());
                // Once the command has written, an earlier save could not be told from a later one.
                self.note_other_writers();
                Reply::Proceed
            }
            Verdict::Done => Reply::Value(0),
            Verdict::Fail(errno) => Reply::Error(errno),
        }
    }

    fn answer(&mut self, notification: &Notification) -> Reply {
        match system_calls::decode(notification, self.view.root()) {
            Ok(None) => Reply::Proceed,
            Ok(Some(Request::List(listing))) => {
                let hidden = self.view.hidden_in(&listing.folder);
                listing.without(&hidden).unwrap_or(Reply::Proceed)
            }
            Ok(Some(Request::Operation(operation))) => self.judge(&operation, notification.thread),
            Err(error) => {
                self.view
                    .note_gap(format!("one of the command's steps could not be seen: {error}"));
                Reply::Proceed
            }
        }
    }
}
