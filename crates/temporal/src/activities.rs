//! The engine's orders as activities.
//!
//! An activity fails only if its worker dies or loses the journal, and only that does Temporal
//! retry. A model's or a tool's failure is retried by the engine, and ends as a reply.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use taskloom_engine::{
    OrderError, Worker,
    remote::{Order, Reply, Ticket},
};
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};

/// The SDK thins these out before they reach the server.
const BEAT_EVERY: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
pub(crate) struct Input {
    pub ticket: Ticket,
    pub order: Order,
}

pub(crate) struct Activities(pub Arc<Worker>);

#[activities]
impl Activities {
    #[activity(name = "taskloom.job")]
    pub(crate) async fn perform(
        self: Arc<Self>,
        context: ActivityContext,
        input: Input,
    ) -> Result<Reply, ActivityError> {
        let beat = async {
            loop {
                tokio::time::sleep(BEAT_EVERY).await;
                // Only a payload can be at fault, and there is none.
                let _ = context.record_heartbeat(()).await;
            }
        };
        let failure = tokio::select! {
            result = self.0.perform(&input.ticket, input.order) => match result {
                Ok(reply) => return Ok(reply),
                Err(error @ OrderError::Transient) => ApplicationFailure::new(error),
                Err(error) => ApplicationFailure::non_retryable(error),
            },
            // Either nobody waits for the reply, or the worker is stopping and another takes over.
            () = context.cancelled() => ApplicationFailure::new("the worker let go of the job"),
            never = beat => never,
        };
        Err(ActivityError::application(failure))
    }
}
