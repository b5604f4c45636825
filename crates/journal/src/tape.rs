//! The recorder. A job asks its tape before each effect, and performs only those that the tape does
//! not hold. A new job, a resumed one and a replayed one therefore run the same code.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use serde::{Serialize, de::DeserializeOwned};
use similar::TextDiff;
use taskloom_protocol::{Digest, Event, EventKind, TaskId, text::excerpt};

use crate::{
    JournalError, Log, Record, RecordKind, Recording, TapeId,
    recording::{Track, encode},
};

/// Why a job cannot go on with its tape.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TapeError {
    /// The job does something other than what was recorded.
    #[error("step {place} differs from the record: {difference}")]
    Diverged {
        /// Where.
        place: String,
        /// How.
        difference: String,
    },
    /// A replay needs an effect that was never recorded.
    #[error("step {0} is not in the record")]
    Ended(String),
    /// The job's task was dropped from the plan.
    #[error("the task was dropped from the plan")]
    Abandoned,
    /// The journal failed.
    #[error(transparent)]
    Journal(#[from] JournalError),
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Live,
    Replay,
}

struct Job {
    log: Log,
    id: TapeId,
    recorded: Option<Arc<Track>>,
    shared: Option<Arc<Track>>,
    mode: Mode,
    abandoned: AtomicBool,
}

/// A sequence of effects within one job.
#[derive(Clone)]
pub struct Tape {
    job: Arc<Job>,
    prefix: String,
    steps: u32,
}

impl Tape {
    /// A tape that gives back what `recording` holds under `id`, and records the rest.
    pub fn live(log: &Log, id: TapeId, recording: &Recording) -> Self {
        Self::new(log, id, recording, Mode::Live)
    }

    /// A tape that permits only what `recording` holds under `id`.
    pub fn replay(log: &Log, id: TapeId, recording: &Recording) -> Self {
        Self::new(log, id, recording, Mode::Replay)
    }

    fn new(log: &Log, id: TapeId, from: &Recording, mode: Mode) -> Self {
        let job = Job {
            log: log.clone(),
            recorded: from.track(&id),
            shared: from.track(&TapeId::Shared),
            id,
            mode,
            abandoned: AtomicBool::new(false),
        };
        Self { job: Arc::new(job), prefix: String::new(), steps: 0 }
    }

    /// The next position. Effects that run side by side take theirs first, in a fixed order.
    pub fn step(&mut self) -> Slot {
        self.steps += 1;
        Slot { job: self.job.clone(), place: format!("{}{}", self.prefix, self.steps) }
    }

    /// A position beside the present step. It does not shift later ones, so a version of the code
    /// that lacks it can still resume the job.
    pub fn aside(&self, name: &str) -> Slot {
        Slot { job: self.job.clone(), place: beside(&self.prefix, self.steps, name) }
    }

    /// A sequence of its own beside the present step, as for a helper agent.
    pub fn branch(&self, name: &str) -> Self {
        Self { job: self.job.clone(), prefix: self.aside(name).place + "/", steps: 0 }
    }

    /// The log of the job's run.
    pub fn log(&self) -> &Log {
        &self.job.log
    }

    /// The name that the job's records go under.
    pub fn id(&self) -> &TapeId {
        &self.job.id
    }

    /// The task that the job's events belong to.
    pub fn task(&self) -> Option<&TaskId> {
        self.job.task()
    }

    /// Whether no effect may be performed.
    pub fn is_replaying(&self) -> bool {
        self.job.mode != Mode::Live
    }

    /// Whether the job took a step before it was last stopped.
    pub fn has_begun(&self) -> bool {
        self.job.recorded.as_ref().is_some_and(|track| track.at("1").next().is_some())
    }

    /// Whether this came from [`Self::branch`].
    pub fn is_branch(&self) -> bool {
        !self.prefix.is_empty()
    }

    /// Stops the job before its next effect. The one under way is still recorded and counted.
    pub fn abandon(&self) {
        self.job.abandoned.store(true, Ordering::Relaxed);
    }

    /// Waits until the job may make a request: all that led to it would survive a kill.
    pub async fn commit(&self) -> Result<(), TapeError> {
        self.job.log.commit().await?;
        if self.job.abandoned.load(Ordering::Relaxed) { Err(TapeError::Abandoned) } else { Ok(()) }
    }

    /// Stores something that many jobs refer to, once for the run.
    pub fn share(&self, digest: &Digest, value: &impl Serialize) {
        if self.job.log.sink().claim_shared(digest.as_str()) {
            self.job.log.keep(Record {
                tape: TapeId::Shared,
                place: digest.to_string(),
                kind: RecordKind::Shared,
                body: encode(value),
            });
        }
    }

    /// What was stored with [`Self::share`].
    pub fn shared<T: DeserializeOwned>(&self, digest: &Digest) -> Result<T, JournalError> {
        let record = self.job.shared.as_ref().and_then(|track| track.at(digest.as_str()).next());
        record.ok_or_else(|| JournalError::Damaged(format!("{digest} is missing")))?.decode()
    }
}

impl Recording {
    /// What a job recorded [aside](Tape::aside), before its first step.
    pub fn aside<T: DeserializeOwned>(
        &self,
        tape: &TapeId,
        name: &str,
        kind: RecordKind,
    ) -> Option<T> {
        self.find(tape, &beside("", 0, name), kind)?.decode().ok()
    }

    /// What a job [observed](Slot::observe) aside, before its first step.
    pub fn observed<T: DeserializeOwned>(&self, tape: &TapeId, name: &str) -> Option<T> {
        self.aside(tape, name, RecordKind::Input)
    }
}

fn beside(prefix: &str, step: u32, name: &str) -> String {
    format!("{prefix}{step}+{name}")
}

impl Job {
    /// An abandoned job's id may be another task's by now.
    fn task(&self) -> Option<&TaskId> {
        self.id.task().filter(|_| !self.abandoned.load(Ordering::Relaxed))
    }
}

/// One position on a tape.
pub struct Slot {
    job: Arc<Job>,
    place: String,
}

impl Slot {
    /// The position, unique within the job and the same each time that the job runs.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// The effect that was recorded here, or none if the job is to perform it now.
    pub fn recorded<T: DeserializeOwned>(&self, kind: RecordKind) -> Result<Option<T>, TapeError> {
        if let Some(record) = self.records().rfind(|record| record.kind == kind) {
            return Ok(Some(record.decode()?));
        }
        if let Some(other) = self.records().find(|record| record.kind.step() != kind) {
            let difference =
                format!("it has a {} step where there is now a {kind} step", other.kind);
            return Err(self.diverged(difference));
        }
        if self.job.mode != Mode::Live {
            Err(TapeError::Ended(self.place.clone()))
        } else {
            Ok(None)
        }
    }

    /// How many records of this kind are here.
    pub fn count(&self, kind: RecordKind) -> usize {
        self.records().filter(|record| record.kind == kind).count()
    }

    /// Stores an effect, together with the event that tells of it.
    pub fn record(&self, kind: RecordKind, value: &impl Serialize, event: Option<EventKind>) {
        let tape = self.job.id.clone();
        let record = Record { tape, place: self.place.clone(), kind, body: encode(value) };
        let event = event.map(|kind| Event::new(self.job.task().cloned(), kind));
        self.job.log.sink().append(event, Some(record));
    }

    /// Looks at the world once. Every later run of the job sees the same.
    pub async fn observe<T: Serialize + DeserializeOwned>(
        &self,
        look: impl Future<Output = T>,
    ) -> Result<T, TapeError> {
        if let Some(seen) = self.observed()? {
            return Ok(seen);
        }
        let seen = look.await;
        self.record(RecordKind::Input, &seen, None);
        Ok(seen)
    }

    /// What [`Self::observe`] saw here, if it has looked.
    pub fn observed<T: DeserializeOwned>(&self) -> Result<Option<T>, TapeError> {
        self.recorded(RecordKind::Input)
    }

    /// Fails a replay, with a diff, if today's code writes `what` other than as it was recorded.
    /// A resumed job goes on with the recorded text, whichever version wrote it.
    pub fn expect(&self, what: &str, recorded: &str, today: &str) -> Result<(), TapeError> {
        if self.job.mode == Mode::Live || recorded == today {
            return Ok(());
        }
        let diff = TextDiff::from_lines(recorded, today);
        let mut unified = diff.unified_diff();
        let diff = unified.missing_newline_hint(false).header("recorded", "today").to_string();
        Err(self.diverged(format!("{what} changed\n{}", excerpt(&diff, 4000))))
    }

    fn diverged(&self, difference: String) -> TapeError {
        TapeError::Diverged { place: self.place.clone(), difference }
    }

    fn records(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.job.recorded.iter().flat_map(|track| track.at(&self.place))
    }
}
