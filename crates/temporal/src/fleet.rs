//! Starting, watching and ending workflows. Each ticket has its own, so a late order for an earlier
//! one cannot reach the present one.

use std::time::Duration;

use async_trait::async_trait;
use taskloom_engine::remote::{Fleet, Presence, TemporalConfig, Ticket};
use temporalio_client::{
    Client, ClientOptions, Connection, Priority, WorkflowExecutionStatus, WorkflowHandle,
    WorkflowIdConflictPolicy, WorkflowStartOptions, errors::WorkflowInteractionError,
};
use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState;
use tokio::{sync::OnceCell, time::timeout};

use crate::{
    connection,
    workflow::{RunWorkflow, Start},
};

/// How long a message that may be lost is given.
const TELL_WITHIN: Duration = Duration::from_secs(2);

pub(crate) struct Temporal {
    config: TemporalConfig,
    client: OnceCell<Client>,
}

impl Temporal {
    pub(crate) fn new(config: TemporalConfig) -> Self {
        Self { config, client: OnceCell::new() }
    }

    /// Connects on first use. The client then reconnects by itself.
    pub(crate) async fn client(&self) -> Result<&Client, String> {
        let connect = async || {
            let options = connection::options(&self.config)?;
            let connection = Connection::connect(options).await.map_err(|e| self.explain(&e))?;
            Client::new(connection, ClientOptions::new(&self.config.namespace).build())
                .map_err(|error| self.explain(&error))
        };
        self.client.get_or_try_init(connect).await
    }

    /// An error in the words of its first cause, since those around it only name the transport.
    pub(crate) fn explain(&self, error: &(dyn std::error::Error + 'static)) -> String {
        let cause = std::iter::successors(Some(error), |error| error.source()).last();
        format!("Temporal at {} cannot be used: {}", self.config.address, cause.unwrap_or(error))
    }

    async fn workflow(
        &self,
        ticket: &Ticket,
    ) -> Result<WorkflowHandle<Client, RunWorkflow>, String> {
        Ok(self.client().await?.get_workflow_handle(workflow_id(ticket)))
    }
}

fn workflow_id(ticket: &Ticket) -> String {
    format!("taskloom-{}-{}", ticket.run, ticket.epoch)
}

#[async_trait]
impl Fleet for Temporal {
    async fn reach(&self) -> Result<(), String> {
        self.client().await.map(drop)
    }

    async fn submit(&self, ticket: &Ticket) -> Result<(), String> {
        let heartbeat_timeout = Duration::from_secs(self.config.heartbeat_timeout_s.get().into());
        let start = Start { ticket: ticket.clone(), heartbeat_timeout };
        let mut priority = Priority::default();
        priority.fairness_key = ticket.workspace.as_ref().map(|id| id.name.clone());
        let options = WorkflowStartOptions::new(&self.config.task_queue, workflow_id(ticket))
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .priority(priority)
            .build();
        let started = self.client().await?.start_workflow(RunWorkflow::run, start, options).await;
        started.map(drop).map_err(|error| self.explain(&error))
    }

    async fn probe(&self, ticket: &Ticket) -> Result<Presence, String> {
        let workflow = match self.workflow(ticket).await?.describe(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(_)) => return Ok(Presence::Gone),
            described => described.map_err(|error| self.explain(&error))?,
        };
        let status = workflow.status();
        let workflow = workflow.raw();
        let mut jobs = workflow.pending_activities.iter();
        let step = workflow.pending_workflow_task.as_ref();
        let is_attended = jobs.any(|job| job.state() == PendingActivityState::Started)
            || step.is_some_and(|step| step.started_time.is_some());
        Ok(match status {
            WorkflowExecutionStatus::Running if is_attended => Presence::Attended,
            WorkflowExecutionStatus::Running => Presence::Queued,
            WorkflowExecutionStatus::ContinuedAsNew => Presence::Attended,
            _ => Presence::Gone,
        })
    }

    async fn nudge(&self, ticket: &Ticket) {
        let signal = async {
            let workflow = self.workflow(ticket).await.ok()?;
            workflow.signal(RunWorkflow::answered, (), Default::default()).await.ok()
        };
        let _ = timeout(TELL_WITHIN, signal).await;
    }

    async fn dismiss(&self, ticket: &Ticket) {
        let terminate =
            async { self.workflow(ticket).await.ok()?.terminate(Default::default()).await.ok() };
        let _ = timeout(TELL_WITHIN, terminate).await;
    }
}
