//! A worker: it runs workflows and activities for as long as it is let.

use std::{sync::Arc, time::Duration};

use taskloom_engine::{Engine, Error, RunOptions, remote::unusable};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    runtime::{
        WorkflowErrorType,
        worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
    },
};

use crate::{activities::Activities, fleet::Temporal, workflow::RunWorkflow};

/// The slots for workflow steps and for quick orders, which are both brief.
const QUICK_SLOTS: usize = 16;
/// A job hears of a stop in the reply to a heartbeat, so they must not be rare.
const BEAT_AT_LEAST_EVERY: Duration = Duration::from_secs(1);
/// How long a workflow's next step waits for the worker that has it cached, which may be dead.
const STICK_FOR: Duration = Duration::from_secs(3);
/// How long jobs may go on once the worker is to stop.
const GRACE: Duration = Duration::from_secs(20);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// Does the jobs of any run on the task queue of the engine's config, until `stop` resolves.
///
/// Models, keys and tools are the engine's own. No run gets a folder, a tool group, a waiver or a
/// limit beyond those of `bounds`, whose concurrency is the number of jobs at once. After `stop`,
/// jobs have 20 seconds to end before they are left to another worker. The future is not `Send`.
pub async fn work(
    engine: Engine,
    bounds: RunOptions,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let orders = Arc::new(taskloom_engine::Worker::new(engine, bounds).await?);
    let config = orders.config();
    let slots = FixedSizeSlotSupplier::new;
    let temporal = Temporal::new(config.clone());
    let failure = |error: &(dyn std::error::Error + 'static)| unusable(temporal.explain(error));
    let client = temporal.client().await.map_err(unusable)?.clone();

    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(orders.slots()))
        .workflow_task_slot_supplier(slots(QUICK_SLOTS))
        .local_activity_task_slot_supplier(slots(QUICK_SLOTS))
        .nexus_task_slot_supplier(slots(1))
        .build();
    let build = concat!("taskloom-", env!("CARGO_PKG_VERSION")).to_owned();
    let options = WorkerOptions::new(config.task_queue)
        .register_workflow::<RunWorkflow>()
        .map_err(|error| failure(&error))?
        .register_activities(Activities(orders.clone()))
        .deployment_options(WorkerDeploymentOptions::from_build_id(build))
        .tuner(tuner)
        // Otherwise a workflow that another version started would be retried for ever.
        .workflow_failure_errors([WorkflowErrorType::Nondeterminism].into())
        .max_heartbeat_throttle_interval(BEAT_AT_LEAST_EVERY)
        .sticky_queue_schedule_to_start_timeout(STICK_FOR)
        .graceful_shutdown_period(GRACE)
        .build();
    let runtime =
        Runtime::from_current_tokio(Default::default()).map_err(|error| failure(&error))?;
    let mut worker = Worker::new(&runtime, client, options).map_err(|error| failure(&error))?;

    let shut_down = worker.shutdown_handle();
    let attend = async {
        let mut stop = std::pin::pin!(stop);
        while tokio::time::timeout(SWEEP_EVERY, &mut stop).await.is_err() {
            orders.sweep().await;
        }
        shut_down();
        std::future::pending().await
    };
    let result = tokio::select! {
        result = worker.run() => result,
        never = attend => never,
    };
    orders.shut_down().await;
    result.map_err(|error| failure(&error))
}
