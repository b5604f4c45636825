//! Asks the person at the terminal. A question can be withdrawn at any moment, by dropping it.

use async_trait::async_trait;
use console::style;
use taskloom_engine::{Approver, Engine, RunOptions};
use taskloom_protocol::{Approval, Decision, Plan, Question, Review};

use super::{
    keyboard::{ask, discard_typeahead},
    review,
    screen::ScreenLock,
};
use crate::{output, summary};

pub struct TerminalApprover {
    /// What an edited plan is checked against.
    pub engine: Engine,
    pub options: RunOptions,
}

#[async_trait]
impl Approver for TerminalApprover {
    async fn decide(&self, approval: &Approval) -> Option<Decision> {
        with_terminal(async {
            output::trusted(&coloured(&summary::question(approval)));
            let decision = choose(approval).await;
            if decision.is_none() {
                output::note("Left open.");
            }
            decision
        })
        .await
    }

    async fn review(&self, plan: &Plan) -> Review {
        with_terminal(review::review(self, plan)).await
    }

    async fn answer(&self, question: &Question) -> Option<String> {
        with_terminal(async {
            output::note(summary::asked(question));
            let line = ask("Your answer (Enter for later): ").await.filter(|it| !it.is_empty());
            let Some(line) = line else {
                output::note("Left open.");
                return None;
            };
            // An option that is itself a number goes before the one at that place.
            let place = line.parse::<usize>().ok().filter(|_| !question.options.contains(&line));
            let chosen = place.and_then(|place| question.options.get(place.checked_sub(1)?));
            Some(chosen.cloned().unwrap_or(line))
        })
        .await
    }
}

/// Gives the screen and the keyboard to one exchange.
async fn with_terminal<T>(exchange: impl Future<Output = T>) -> T {
    let _lock = ScreenLock::acquire().await;
    let mut question = QuestionGuard { is_answered: false };
    discard_typeahead();
    output::note("");
    let answer = exchange.await;
    question.is_answered = true;
    answer
}

/// Tells the person when a question is dropped unanswered.
struct QuestionGuard {
    is_answered: bool,
}

impl Drop for QuestionGuard {
    fn drop(&mut self) {
        if !self.is_answered {
            discard_typeahead();
            output::note(
                "\nThe question is withdrawn: it was answered elsewhere, or the run stopped.",
            );
        }
        output::note("");
    }
}

async fn choose(approval: &Approval) -> Option<Decision> {
    let prompt = match !approval.can_be_waived() {
        true => "Repeat it? [y]es, [n]o, [l]ater: ".to_owned(),
        false => {
            format!("Allow? [y]es, [n]o, [a]lways for {} in this run, [l]ater: ", approval.group)
        }
    };
    loop {
        let line = ask(&prompt).await?;
        let (word, rest) = line.split_once([' ', ',', ':']).unwrap_or((&line, ""));
        return match (word.to_lowercase().as_str(), rest.trim()) {
            ("y" | "yes", "") => Some(Decision::Approve),
            ("a" | "always", "") if approval.can_be_waived() => Some(Decision::Always),
            ("n" | "no", "") => {
                let reason = ask("Why? The model is told (Enter for no reason): ").await;
                Some(Decision::Deny(reason.unwrap_or_default()))
            }
            ("n" | "no", reason) => Some(Decision::Deny(reason.to_owned())),
            ("l" | "later", "") => None,
            _ => continue,
        };
    }
}

/// The question with its heading in bold, and a diff's lines in their colours.
fn coloured(question: &str) -> String {
    let question = output::escape_controls(question);
    let lines = question.lines().map(|line| {
        let styled = style(line).for_stderr();
        let styled = match line.strip_prefix("    ").map(|preview| preview.chars().next()) {
            None => styled.bold(),
            Some(Some('+')) => styled.green(),
            Some(Some('-')) => styled.red(),
            Some(_) => styled,
        };
        format!("{styled}\n")
    });
    lines.collect()
}
