//! What a job's result rests on: the calls that it made, and what its models were not shown.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use taskloom_folder::FileView;
use taskloom_protocol::{Digest, Doubt, Image, Outcome};

use crate::CallRecord;

/// Gathered from all of a job's sessions and callers, for whoever judges its result.
#[derive(Default)]
pub struct Trail {
    calls: Mutex<Vec<MadeCall>>,
    doubts: Mutex<Vec<Doubt>>,
}

/// A call, with as much of its result as a judge needs.
pub struct MadeCall {
    /// The tool's name.
    pub tool: String,
    /// The arguments, as they were written.
    pub arguments: String,
    /// The result, or the error.
    pub text: String,
    /// Whether it succeeded.
    pub ok: bool,
    /// Whether it reached its tool, as one that was denied or refused did not.
    pub has_run: bool,
    /// The files that it read or wrote, as it left them.
    pub seen: BTreeMap<String, Digest>,
    /// How much of those it showed.
    pub views: Vec<FileView>,
    /// The files that it changed.
    pub changed: Vec<String>,
    /// The globs of which it took every match.
    pub globs: BTreeSet<String>,
    /// Why its result may be wrong.
    pub doubts: Vec<Doubt>,
}

impl MadeCall {
    /// The argument of this name, if it is a text.
    pub fn argument(&self, name: &str) -> Option<String> {
        let arguments: Value = serde_json::from_str(&self.arguments).ok()?;
        arguments[name].as_str().map(str::to_owned)
    }
}

impl Trail {
    /// The calls so far, in order.
    pub fn calls(&self) -> MutexGuard<'_, Vec<MadeCall>> {
        self.calls.lock()
    }

    /// Moves the files and the globs that the calls took into `outcome`.
    pub fn give_reads_to(&self, outcome: &mut Outcome) {
        for call in self.calls().drain(..) {
            outcome.read.extend(call.seen);
            outcome.globs.extend(call.globs);
        }
    }

    /// The doubts that came with no call, each once.
    pub fn doubts(&self) -> Vec<Doubt> {
        self.doubts.lock().clone()
    }

    /// Adds a doubt that no later call can settle.
    pub fn doubt(&self, doubt: Doubt) {
        let mut doubts = self.doubts.lock();
        if !doubts.contains(&doubt) {
            doubts.push(doubt);
        }
    }

    /// Notes whether a model got `image`. One that it has no words of must be seen at some time.
    pub fn note_image(&self, image: &Image, was_shown: bool) {
        if was_shown {
            let doubt = image.unseen_doubt();
            self.doubts.lock().retain(|open| *open != doubt);
        } else if !image.has_text {
            self.doubt(image.unseen_doubt());
        }
    }

    pub(crate) fn add(&self, call: &CallRecord) {
        let output = &call.output;
        self.calls.lock().push(MadeCall {
            tool: call.tool.clone(),
            arguments: call.arguments.clone(),
            views: output.trace.views.clone(),
            text: output.text.clone(),
            ok: output.ok,
            has_run: output.ok || call.proof.is_some(),
            seen: output.trace.seen.clone(),
            changed: output.trace.changes.iter().map(|change| change.path.clone()).collect(),
            globs: output.trace.globs.clone(),
            doubts: output.doubts.clone(),
        });
    }
}
