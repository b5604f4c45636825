//! Runs whose id comes from a caller's key. The journal holds an id once, so the work starts once.

use serde_json::{Value, json};
use taskloom_journal::JournalError;
use taskloom_protocol::{Digest, RunId};

use crate::{
    Engine, Error, ErrorKind, Rerun, RunRequest, api::request::RunKind, settings::Settings,
};

impl Engine {
    /// The run that was started under the request's [key](RunRequest::key), if any. It is a
    /// conflict if that run was asked for other work. Options are not compared.
    pub async fn find_by_key(&self, request: &RunRequest) -> Result<Option<RunId>, Error> {
        self.find_keyed(request.identity(self)).await
    }

    /// The same for a rerun's [key](Rerun::key).
    #[doc(hidden)]
    pub async fn find_rerun_by_key(&self, rerun: &Rerun) -> Result<Option<RunId>, Error> {
        self.find_keyed(rerun.identity(self)).await
    }

    async fn find_keyed(&self, identity: Option<(RunId, String)>) -> Result<Option<RunId>, Error> {
        let Some((run, fingerprint)) = identity else { return Ok(None) };
        match self.runs.journal.settings::<Settings>(&run).await {
            Ok(settings) if settings.fingerprint == Some(fingerprint) => Ok(Some(run)),
            Ok(_) => Err(Error::new(
                ErrorKind::Conflict,
                format!("this key started run {run} with other work; new work needs a new key"),
            )),
            Err(JournalError::NoSuchRun(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) async fn refuse_if_keyed(&self, request: &RunRequest) -> Result<(), Error> {
        self.find_by_key(request).await?.map_or(Ok(()), |run| {
            Err(Error::new(ErrorKind::Conflict, format!("run {run} already has this key")))
        })
    }
}

impl RunRequest {
    /// The run's id and a digest of what is asked for, if there is a key.
    pub(crate) fn identity(&self, engine: &Engine) -> Option<(RunId, String)> {
        let key = self.key.as_ref()?;
        let work = match &self.kind {
            RunKind::Goal(goal) => json!({"goal": goal}),
            RunKind::Plan(plan) => json!({"plan": plan}),
            RunKind::Agent(message) => match &self.specialist {
                Some(name) => json!({"agent": message, "specialist": name}),
                None => json!({"agent": message}),
            },
        };
        let asked = json!([key, work, self.inputs, self.after, self.answer_schema]);
        Some(identity(engine, key, asked))
    }
}

impl Rerun {
    pub(crate) fn identity(&self, engine: &Engine) -> Option<(RunId, String)> {
        let Self { key, of, plan, change, agreed, answers, force, inputs, .. } = self;
        Some(identity(
            engine,
            key.as_ref()?,
            json!([key, of, plan, change, agreed, answers, force, inputs]),
        ))
    }
}

/// Tools' idempotency keys and workflows' names come from a run's id, so workspaces share none.
fn identity(engine: &Engine, key: &str, asked: Value) -> (RunId, String) {
    let salt = engine.workspace.as_ref().map(|id| format!("{} ", id.serial)).unwrap_or_default();
    (format!("{:.12}", Digest::of(salt + key)).into(), Digest::of_json(asked).to_string())
}
