//! Admits an endpoint's requests first come, first served. It narrows to what the server was
//! serving when it said 429, and widens again while requests succeed.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Duration, Instant, sleep_until},
};

/// The fewest and most successes before a wider limit is tried.
const LEAST_PATIENCE: usize = 4;
const MOST_PATIENCE: usize = 256;

#[derive(Default)]
pub(crate) struct Limiter {
    /// Held by the request at the head of this [lane](Self::lane). Tokio's mutex is fair.
    lane: tokio::sync::Mutex<()>,
    /// Held by the first of the lanes' heads.
    turnstile: Arc<tokio::sync::Mutex<()>>,
    released: Arc<Notify>,
    state: Arc<Mutex<State>>,
}

struct State {
    limit: usize,
    ceiling: usize,
    in_flight: usize,
    paused_until: Option<Instant>,
    successes: u64,
    /// How many requests have been admitted.
    admitted: u64,
    /// The latest of those that succeeded, counted from 1.
    latest_served: u64,
    /// How many requests have begun to fail since then.
    failing: usize,
    /// Successes since the limit last changed.
    streak: usize,
    patience: usize,
    /// How much the limit was last widened by, or 0 if it was last narrowed.
    step: usize,
}

impl Default for State {
    fn default() -> Self {
        Self {
            limit: usize::MAX,
            ceiling: usize::MAX,
            in_flight: 0,
            paused_until: None,
            successes: 0,
            admitted: 0,
            latest_served: 0,
            failing: 0,
            streak: 0,
            patience: LEAST_PATIENCE,
            step: 0,
        }
    }
}

/// The right to have one request in flight.
pub(crate) struct Permit<'a> {
    limiter: &'a Limiter,
    had_company: bool,
    number: u64,
}

impl Limiter {
    /// The same limit with another queue. Queues take turns, however long each is.
    pub fn lane(&self) -> Self {
        Self {
            lane: tokio::sync::Mutex::default(),
            turnstile: self.turnstile.clone(),
            released: self.released.clone(),
            state: self.state.clone(),
        }
    }

    /// Never again admits more than `ceiling` at a time.
    pub fn restrict(&self, ceiling: usize) {
        let mut state = self.state.lock();
        state.ceiling = state.ceiling.min(ceiling);
        state.limit = state.limit.min(ceiling);
    }

    /// How many requests have succeeded so far.
    pub fn successes(&self) -> u64 {
        self.state.lock().successes
    }

    /// Notes a request's first failure, and gives the moment as a count of admissions.
    pub fn began_to_fail(&self) -> u64 {
        let mut state = self.state.lock();
        state.failing += 1;
        state.admitted
    }

    /// How many requests are failing, if none that was admitted after `moment` has been served.
    pub fn failing_since(&self, moment: u64) -> Option<usize> {
        let state = self.state.lock();
        (state.latest_served <= moment).then_some(state.failing)
    }

    /// How much longer every request is held back.
    pub fn pause(&self) -> Option<Duration> {
        self.state.lock().paused_until?.checked_duration_since(Instant::now())
    }

    pub async fn admit(&self) -> Permit<'_> {
        let _head_of_lane = self.lane.lock().await;
        let _head = self.turnstile.lock().await;
        loop {
            let pause = {
                let mut state = self.state.lock();
                state.paused_until.take_if(|until| *until <= Instant::now());
                if state.paused_until.is_none() && state.in_flight < state.limit {
                    state.in_flight += 1;
                    state.admitted += 1;
                    return Permit {
                        limiter: self,
                        had_company: state.in_flight > 1,
                        number: state.admitted,
                    };
                }
                state.paused_until
            };
            match pause {
                Some(until) => sleep_until(until).await,
                None => self.released.notified().await,
            }
        }
    }
}

impl Permit<'_> {
    pub fn succeeded(self) {
        let mut state = self.limiter.state.lock();
        state.successes += 1;
        state.latest_served = state.latest_served.max(self.number);
        state.failing = 0;
        state.streak += 1;
        if state.streak >= state.patience.max(state.limit) {
            if state.step > 0 {
                state.patience = LEAST_PATIENCE;
            }
            state.step = state.step.saturating_mul(2).max(1);
            state.limit = state.limit.saturating_add(state.step).min(state.ceiling);
            state.streak = 0;
        }
    }

    /// Narrows the limit, and holds every request back for `pause`. Returns whether our own other
    /// requests may have been the cause.
    pub fn throttled(self, pause: Option<Duration>) -> bool {
        let mut state = self.limiter.state.lock();
        let others = state.in_flight - 1;
        if state.step > 0 {
            state.patience = (state.patience * 4).min(MOST_PATIENCE);
        }
        (state.limit, state.streak, state.step) = (state.limit.min(others).max(1), 0, 0);
        state.paused_until = state.paused_until.max(pause.map(|pause| Instant::now() + pause));
        self.had_company || others > 0
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.limiter.state.lock().in_flight -= 1;
        self.limiter.released.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn admit_all(limiter: &Limiter) -> Vec<Permit<'_>> {
        (0..20).map_while(|_| limiter.admit().now_or_never()).collect()
    }

    #[test]
    fn the_limit_narrows_to_what_was_served_and_widens_to_the_ceiling() {
        let limiter = Limiter::default();
        limiter.restrict(8);
        let mut permits = admit_all(&limiter);
        assert_eq!(permits.len(), 8);
        assert!(permits.drain(2..).all(|permit| permit.throttled(None)));
        drop(permits);

        let round = || admit_all(&limiter).into_iter().map(Permit::succeeded).count();
        let widths: Vec<_> = (0..8).map(|_| round()).collect();
        assert_eq!(widths, [2, 2, 3, 3, 5, 8, 8, 8]);
    }
}
