//! Making the next request fit the window. The cheapest loss comes first: old tool results, then
//! older turns, which a summary stands in for. The system prompt and the task always stay.

use taskloom_protocol::Role;

use crate::{
    Agent, Brief, Section, Session, Stop,
    condense::{clip, condense},
    cut_results::READ_RESULT,
};

const SYSTEM: &str = include_str!("prompts/compact.txt");
const PAST: &str = "past context: a summary of your earlier steps, not a new request";
const LOST: &str = "[Some earlier steps were dropped to save room.]";

impl Session<'_> {
    /// Shrinks the conversation until it fits, if it does not.
    pub(crate) async fn fit(&mut self) -> Result<(), Stop> {
        if self.unread.is_none() && self.window.fits(self.estimate()) {
            return Ok(());
        }
        self.window.rewritten();
        self.shrinks += 1;
        let capacity = self.window.capacity().saturating_sub(self.fixed_tokens());
        self.condense_inputs(capacity).await?;
        // Well under the limit, so that the prefix stays the same for the next few requests.
        self.history.cut_old_results(capacity * 2 / 3);
        if !self.window.fits(self.estimate()) && !self.history.is_only_task() {
            self.summarise_old_rounds().await?;
        }
        if self.window.fits(self.estimate()) {
            return Ok(());
        }
        Err(Stop::failed(format!(
            "the instruction and tools need about {} tokens, too many for a context window of {}; \
             use a shorter instruction, fewer tool groups or a larger window",
            self.estimate(),
            self.window.tokens()
        )))
    }

    /// Condenses the brief's material if it leaves too little room for the work itself.
    async fn condense_inputs(&mut self, capacity: u64) -> Result<(), Stop> {
        let is_single_turn = self.caller.is_none() && self.history.is_only_task();
        let allowance = if is_single_turn { capacity } else { capacity / 2 };
        let rest = self.history.task_tokens().saturating_sub(self.brief.section_tokens());
        self.brief.sections.extend(self.unread.take().into_iter().flatten());
        let target = allowance.saturating_sub(rest).max(capacity.saturating_sub(rest) / 2);
        if self.brief.section_tokens() <= target {
            return Ok(());
        }
        let tape = self.tape.branch(&format!("merge{}", self.shrinks));
        self.brief.sections =
            condense(&self.agent, &tape, &mut self.brief, target, self.window.capacity()).await?;
        self.history.set_task(self.brief.render(self.past.as_ref()));
        Ok(())
    }

    async fn summarise_old_rounds(&mut self) -> Result<(), Stop> {
        let earlier_summary = self.past.take();
        self.history.set_task(self.brief.render(None));
        let fixed = self.fixed_tokens() + self.history.task_tokens() + Self::read_result_tokens();
        let spare = self.window.capacity().saturating_sub(fixed);
        let latest = self.history.latest_round_tokens();
        let kept = if latest <= spare * 3 / 4 { latest.max(spare / 3) } else { 0 };
        let transcript = self.history.take_old_rounds(kept);
        let tokens =
            (spare - kept).min(spare / 3).saturating_sub(Section::new(PAST, LOST).tokens() * 2);

        let summarizer = Agent {
            role: Role::Summarizer,
            backend: self.agent.summarizer,
            ..self.agent.helper(SYSTEM)
        };
        let earlier = earlier_summary.map(|summary| summary.text);
        let sections = earlier.iter().map(|text| Section::new("earlier summary", text));
        let brief = Brief {
            context: format!("The agent's task:\n{}", clip(&self.brief.instruction, spare / 4)),
            sections: sections.chain([Section::new("its steps since", transcript)]).collect(),
            instruction: format!("Summarise the work so far in at most {} words.", tokens / 3),
            ..Brief::default()
        };
        let tape = self.tape.branch(&format!("summary{}", self.shrinks));
        let mut text = match Stop::tolerate(summarizer.ask(tape, brief).await)? {
            Some(summary) => clip(&summary, tokens),
            // A sliding window: the last good summary stays, and the results can still be read.
            None => clip(&earlier.unwrap_or_default().replace(LOST, ""), tokens) + LOST,
        };
        if !self.history.cut.is_empty() {
            text += &format!("\n[{READ_RESULT} gives earlier tool results, from result 1 on.]");
        }
        let past = self.past.insert(Section::new(PAST, text));
        self.history.set_task(self.brief.render(Some(past)));
        Ok(())
    }
}
