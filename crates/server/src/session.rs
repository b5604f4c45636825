//! A client that stays connected while its runs go on, and serves the calls of its own tools. When it
//! goes away, they are interrupted. The service never connects to a client.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use dashmap::DashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_protocol::{Effect, ToolSpec};
use taskloom_tool::{Group, IntoOutput, Output, Tool, ToolContext, ToolError};
use tokio::sync::{mpsc, oneshot};

use crate::{
    submission::Fields,
    supervisor::{Supervisor, SupervisorError},
    token::new_token,
};

/// A client may serve one call at a time, and ask a person between them.
const CALL_TIME_LIMIT: Duration = Duration::from_secs(3600);
const MAX_NAME_BYTES: usize = 64;

/// A tool whose calls the client serves. It is a group of its own name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientTool {
    /// 1 to 64 letters, digits, `-` and `_`.
    name: String,
    /// When to use it.
    description: String,
    /// A JSON Schema for its arguments, which are an object.
    parameters: Fields,
    /// `read`, `idempotent` or `write`, as for a program.
    #[schemars(with = "String", extend("enum" = ["read", "idempotent", "write"]))]
    effect: Effect,
    /// Whether a call waits for approval.
    asks: bool,
}

/// A call for the client to make.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SessionCall")]
pub(crate) struct Call {
    /// What its result is posted under.
    id: u64,
    /// The tool's name.
    tool: String,
    /// They meet its schema.
    arguments: Value,
    /// The same when a call is repeated after a crash.
    idempotency_key: String,
}

type Outcome = Result<Value, String>;

pub(crate) struct Session {
    /// Starts runs with the session's tools.
    pub supervisor: Arc<Supervisor>,
    calls: Arc<Calls>,
}

struct Calls {
    outgoing: mpsc::UnboundedSender<Call>,
    waiting: DashMap<u64, oneshot::Sender<Outcome>>,
    count: AtomicU64,
}

/// The client's end of a session, which lasts until this is dropped.
pub(crate) struct Connection {
    pub id: String,
    pub calls: mpsc::UnboundedReceiver<Call>,
    owner: Arc<Supervisor>,
}

impl Connection {
    pub fn open(owner: Arc<Supervisor>, tools: Vec<ClientTool>) -> Result<Self, SupervisorError> {
        let (outgoing, incoming) = mpsc::unbounded_channel();
        let calls = Arc::new(Calls { outgoing, waiting: DashMap::new(), count: 0.into() });
        let groups =
            tools.into_iter().map(|tool| tool.into_group(&calls)).collect::<Result<_, _>>()?;
        let session = Session { supervisor: owner.for_session(groups)?, calls };
        let id = new_token().map_err(|_| SupervisorError::Panicked)?;
        owner.sessions.insert(id.clone(), Arc::new(session));
        Ok(Self { id, calls: incoming, owner })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some((_, session)) = self.owner.sessions.remove(&self.id) {
            session.supervisor.interrupt();
        }
    }
}

impl Session {
    /// Gives a call its result, and says whether a run still waited for that.
    pub fn settle(&self, call: u64, outcome: Outcome) -> bool {
        self.calls.waiting.remove(&call).is_some_and(|(_, caller)| caller.send(outcome).is_ok())
    }
}

impl ClientTool {
    fn into_group(self, calls: &Arc<Calls>) -> Result<Group, SupervisorError> {
        let Self { name, description, parameters, effect, asks } = self;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_plain) {
            return Err(SupervisorError::Invalid(format!(
                "`{name:.80}` is no name for a tool; use 1 to {MAX_NAME_BYTES} letters, digits, `-` and `_`"
            )));
        }
        let spec = ToolSpec::new(&name, &description, parameters.into(), effect);
        let tool = RemoteTool { spec, calls: calls.clone() };
        Ok(Group::new(name, description).tool(tool).asks(asks).time_limit(CALL_TIME_LIMIT))
    }
}

struct RemoteTool {
    spec: ToolSpec,
    calls: Arc<Calls>,
}

#[async_trait]
impl Tool for RemoteTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let Calls { outgoing, waiting, count } = &*self.calls;
        let (id, (caller, outcome)) = (count.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        waiting.insert(id, caller);
        let idempotency_key = context.idempotency_key().to_owned();
        // If the client has gone, the call waits to be interrupted. An error would go to the model,
        // and be stored as its result.
        _ = outgoing.send(Call { id, tool: self.spec.name.clone(), arguments, idempotency_key });
        let value = outcome.await??;
        Ok(Output {
            data: Some(value.clone()).filter(|it| it.is_array() || it.is_object()),
            ..value.into_output()?
        })
    }
}
