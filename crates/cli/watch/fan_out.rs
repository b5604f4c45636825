//! A fan-out's progress, as one line however many items it has.

use taskloom_protocol::{TaskStatus, Usage};

use crate::summary::elapsed;

const BAR_WIDTH: usize = 16;

#[derive(Default)]
pub struct FanOut {
    pub total: usize,
    pub done: usize,
    pub failed: usize,
    pub usage: Usage,
    /// When the first item that this process saw started, and how many had ended by then.
    pub began: Option<(i64, usize)>,
}

impl FanOut {
    pub fn note_end(&mut self, status: TaskStatus) {
        self.done += 1;
        self.failed += usize::from(status == TaskStatus::Failed);
    }

    /// Such as "████░░░░ 40/83 · 2 failed · $0.1200 · 1m05s left".
    pub fn bar(&self, now_ms: i64) -> String {
        let filled = (BAR_WIDTH * self.done / self.total.max(1)).min(BAR_WIDTH);
        let bar = "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled);
        let mut parts = vec![format!("{bar} {}/{}", self.done, self.total)];
        parts.extend((self.failed > 0).then(|| format!("{} failed", self.failed)));
        parts.extend(self.usage.cost_usd.map(|usd| format!("${usd:.4}")));
        parts.extend(self.time_left(now_ms).map(|ms| format!("{} left", elapsed(ms))));
        parts.join(" · ")
    }

    fn time_left(&self, now_ms: i64) -> Option<i64> {
        let (began_ms, done_before) = self.began?;
        let left = self.total.checked_sub(self.done).filter(|&left| left > 0)?;
        ((now_ms - began_ms) * left as i64).checked_div((self.done - done_before) as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_goes_by_the_items_that_this_process_saw() {
        let mut fan_out = FanOut { total: 8, done: 2, began: Some((1000, 2)), ..FanOut::default() };
        assert_eq!(fan_out.bar(5000), "████░░░░░░░░░░░░ 2/8");
        fan_out.note_end(TaskStatus::Completed);
        fan_out.note_end(TaskStatus::Failed);
        assert_eq!(fan_out.bar(5000), "████████░░░░░░░░ 4/8 · 1 failed · 8.0s left");
    }
}
