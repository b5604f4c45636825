//! A client's end of the seam: it hands a run over, and follows its log. The run needs nothing from
//! it but a person's answers, so it may go away.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream, stream::BoxStream};
use taskloom_journal::{Claim, Driver, Journal, JournalError, Mirror, Watcher};
use taskloom_protocol::{Event, EventKind, RunId, RunStatus};
use tokio::{sync::mpsc, time::sleep};

use super::{
    fleet::{Fleet, Fleets, Presence, unusable},
    halt::{RUN_FENCE, halt},
    messages::Ticket,
};
use crate::{
    Approver, Error, ErrorKind, RunHandle, RunOptions,
    runner::{
        conclusion::Ending,
        questions::{Asker, OpenQuestions},
    },
    settings::{Origin, Settings},
};

const FOLLOW_EVERY: Duration = Duration::from_millis(50);
const PROBE_EVERY: Duration = Duration::from_secs(2);
const UNATTENDED: &str = "no worker has picked up this run: all are busy, or none is running. \
                          It waits for one; `taskloom worker` starts one";
const GONE: &str = "its workflow was ended from outside or by an upgrade, or a worker does not share its \
                    [store]";

pub(crate) struct Client {
    pub journal: Journal,
    pub fleets: Fleets,
}

impl Client {
    /// Says who is to drive a run with these settings, and checks that workers can be reached.
    pub(crate) async fn admit(&self, settings: &Settings) -> Result<Driver, Error> {
        // A chat is one agent that streams to the person in front of it.
        if settings.config.file.temporal.is_none() || settings.origin == Origin::Agent {
            return Ok(Driver::Process);
        }
        self.fleets.of(&settings.config)?.reach().await.map_err(unusable)?;
        Ok(Driver::Workers)
    }

    /// Whether workers are still driving a run that is to be resumed, so that it is only followed.
    pub(crate) async fn is_under_way(
        &self,
        run: &RunId,
        settings: &Settings,
        options: &RunOptions,
    ) -> Result<bool, Error> {
        let journal = &self.journal;
        let Some(ticket) = Ticket::of(run, settings) else { return Ok(false) };
        if journal.status(run).await? != RunStatus::Running {
            return Ok(false);
        }
        let fleet = self.fleets.of(&settings.config)?;
        if fleet.probe(&ticket).await.map_err(unusable)? == Presence::Gone {
            if journal.status(run).await? == RunStatus::Running {
                halt(journal, run, Ending::stopped(RunStatus::Interrupted)).await?;
            }
            return Ok(false);
        }
        let stored = settings.options.clone();
        let wanted = options.clone().continuing(stored.clone())?.checked()?;
        if (RunOptions { label: stored.label.clone(), confined: false, ..wanted }) != stored {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!(
                    "run {run} is under way on workers, so its options cannot change; resume it without them"
                ),
            ));
        }
        Ok(true)
    }

    /// Gives a stored run to its fleet under a new ticket. If that fails, so does the run.
    async fn hand_over(&self, run: &RunId, settings: &mut Settings) -> Result<Ticket, Error> {
        let epoch = self.journal.fence(run, RUN_FENCE).await?.epoch();
        settings.delegated = Some(epoch);
        self.journal.set_settings(run, &*settings).await?;
        let ticket = Ticket { run: run.clone(), epoch, workspace: settings.workspace.clone() };
        if let Err(cause) = self.fleets.of(&settings.config)?.submit(&ticket).await {
            halt(&self.journal, run, Ending::failed(&cause)).await?;
            return Err(unusable(format!("{cause}. Mend that, then `taskloom resume {run}`")));
        }
        Ok(ticket)
    }

    /// Hands the run over unless it has a ticket, and tells `watcher` of its events until it stops.
    pub(crate) async fn follow(
        self,
        run: &RunId,
        mut settings: Settings,
        claim: Claim,
        approver: Option<Arc<dyn Approver>>,
        (watcher, events): (Watcher, mpsc::UnboundedReceiver<Event>),
    ) -> Result<RunHandle, Error> {
        let (tell, stored_events) = mpsc::unbounded_channel();
        let mirror = Mirror::open(&self.journal, run, Some(tell)).await?;
        let ticket = match Ticket::of(run, &settings) {
            Some(ticket) => ticket,
            None => self.hand_over(run, &mut settings).await?,
        };
        let fleet = self.fleets.of(&settings.config)?;
        let mut follower = Follower {
            probes: probes(&fleet, &ticket),
            asker: Asker::new(approver),
            client: self,
            settings,
            fleet,
            ticket,
            mirror,
            stored_events,
            watcher,
            pause: None,
        };
        let (stop, mut stops) = mpsc::unbounded_channel();
        let driver = tokio::spawn(async move {
            let followed = follower.until_stopped(&mut stops).await;
            follower.pause.into_iter().for_each(|event| drop(follower.watcher.send(event)));
            drop(claim);
            let mut report = follower.mirror.view().state().report();
            if let Err(error) = followed {
                let id = &report.run_id;
                report.error = Some(format!("{error}. Mend that, then `taskloom resume {id}`"));
                report.status = RunStatus::Failed;
            }
            report
        });
        Ok(RunHandle::new(run.clone(), events, stop, driver))
    }

    /// Cancels a run that was handed to workers, and says whether it was.
    pub(crate) async fn cancel(&self, run: &RunId) -> Result<bool, Error> {
        let settings: Settings = self.journal.settings(run).await?;
        let Some(ticket) = Ticket::of(run, &settings) else { return Ok(false) };
        halt(&self.journal, run, Ending::stopped(RunStatus::Cancelled)).await?;
        if let Ok(fleet) = self.fleets.of(&settings.config) {
            fleet.dismiss(&ticket).await;
        }
        Ok(true)
    }

    /// Tells a run's workers, if it has any, that a person has answered.
    pub(crate) async fn nudge(&self, run: &RunId) -> Result<(), Error> {
        let settings: Settings = self.journal.settings(run).await?;
        if let Some(ticket) = Ticket::of(run, &settings)
            && let Ok(fleet) = self.fleets.of(&settings.config)
        {
            fleet.nudge(&ticket).await;
        }
        Ok(())
    }
}

struct Follower {
    client: Client,
    settings: Settings,
    fleet: Arc<dyn Fleet>,
    ticket: Ticket,
    probes: BoxStream<'static, Result<Presence, String>>,
    asker: Asker,
    mirror: Mirror,
    stored_events: mpsc::UnboundedReceiver<Event>,
    watcher: Watcher,
    /// Workers pause without regard to the approver. While it may yet answer, the watcher is not
    /// told, and an answer resumes the run.
    pause: Option<Event>,
}

impl Follower {
    async fn until_stopped(
        &mut self,
        stops: &mut mpsc::UnboundedReceiver<RunStatus>,
    ) -> Result<(), Error> {
        // A worker may ask about a group that this run would allow.
        let allowed = BTreeSet::new();
        let view = self.mirror.view().clone();
        let mut is_gone = false;
        let mut queued_at = None;
        let mut has_warned = false;
        loop {
            // The run outlives a store that is down for a while, and so does its follower.
            let position = match self.catch_up().await {
                Err(JournalError::Storage(_)) => None,
                other => Some(other?),
            };
            let status = view.state().status;
            let is_asking = self.asker.keep_asking(&OpenQuestions::of(&view.state(), &allowed));
            let is_answered = status == RunStatus::Paused
                && !OpenQuestions::of(&view.state(), &allowed).answered_jobs().is_empty();
            match status {
                _ if position.is_none() => {}
                RunStatus::Running if is_gone => return self.stop(Ending::failed(GONE)).await,
                RunStatus::Running => {}
                RunStatus::Paused if is_answered => {
                    self.resume().await?;
                    is_gone = false;
                    continue;
                }
                RunStatus::Paused if is_asking => {}
                _ => return Ok(()),
            }
            // Made anew each time, since a log that has failed stays so.
            let log = self.mirror.log(Vec::new());
            tokio::select! {
                biased;
                status = stops.recv() => {
                    let status = status.unwrap_or(RunStatus::Interrupted);
                    return self.stop(Ending::stopped(status)).await;
                }
                answer = self.asker.next_answer() => {
                    answer.into_iter().for_each(|it| log.emit(it.task.as_ref(), it.kind));
                    log.commit().await?;
                    self.fleet.nudge(&self.ticket).await;
                }
                Some(probe) = self.probes.next(), if status == RunStatus::Running => match probe {
                    Ok(Presence::Gone) => is_gone = true,
                    Ok(Presence::Queued) if queued_at.is_some() && queued_at == position && !has_warned => {
                        log.warn(UNATTENDED);
                        has_warned = true;
                    }
                    Ok(presence) => queued_at = position.filter(|_| presence == Presence::Queued),
                    Err(cause) => tracing::warn!("{cause}; still waiting"),
                },
                () = sleep(FOLLOW_EVERY) => {}
            }
        }
    }

    /// Passes the new events on, and gives the position reached.
    async fn catch_up(&mut self) -> Result<u64, JournalError> {
        let position = self.mirror.catch_up().await;
        while let Ok(event) = self.stored_events.try_recv() {
            match event.kind {
                EventKind::RunFinished { status: RunStatus::Paused, .. } => {
                    self.pause = Some(event)
                }
                EventKind::RunResumed if self.pause.take().is_some() => {}
                _ => drop(self.watcher.send(event)),
            }
        }
        position
    }

    async fn resume(&mut self) -> Result<(), Error> {
        let log = self.mirror.log(Vec::new());
        log.emit(None, EventKind::RunResumed);
        log.commit().await?;
        self.ticket = self.client.hand_over(log.run_id(), &mut self.settings).await?;
        self.probes = probes(&self.fleet, &self.ticket);
        Ok(())
    }

    async fn stop(&mut self, ending: Ending) -> Result<(), Error> {
        halt(&self.client.journal, &self.ticket.run, ending).await?;
        self.fleet.dismiss(&self.ticket).await;
        self.catch_up().await?;
        Ok(())
    }
}

fn probes(fleet: &Arc<dyn Fleet>, ticket: &Ticket) -> BoxStream<'static, Result<Presence, String>> {
    let probe = async |(fleet, ticket): (Arc<dyn Fleet>, Ticket)| {
        sleep(PROBE_EVERY).await;
        fleet.probe(&ticket).await
    };
    stream::repeat((fleet.clone(), ticket.clone())).then(probe).boxed()
}
