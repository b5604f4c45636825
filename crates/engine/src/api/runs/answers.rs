//! A person's answers to a stored run: to its waiting calls, and to its questions.
//!
//! The first answer in the journal stands. Each caller reads the journal on past its own, to learn
//! whether that was the first.

use taskloom_protocol::{
    Approval, ApprovalId, Decision, Event, EventKind, Question, QuestionId, RunId, RunState,
    text::excerpt,
};

use crate::{Error, ErrorKind, Runs};

const MAX_ANSWER_BYTES: usize = 64 << 10;

impl Runs {
    /// Answers one waiting call, or without an id all of them, and gives those that it answered.
    /// Repeating a write of unknown outcome can only be approved by its id. It is a conflict if
    /// somebody else decided otherwise first.
    pub async fn decide(
        &self,
        run: &RunId,
        id: Option<&ApprovalId>,
        decision: Decision,
    ) -> Result<Vec<Approval>, Error> {
        let (mut state, position) = self.journal.state(run).await?;
        let meant = calls_meant(&state, id, &decision)?;
        let events = meant.iter().map(|Approval { id, task, .. }| {
            let decided = EventKind::ApprovalDecided { id: id.clone(), decision: decision.clone() };
            Event::new(Some(task.clone()), decided)
        });
        self.deliver(Vec::from_iter(events), &mut state, position).await?;
        meant.iter().try_for_each(|call| check_not_overruled(&state, &call.id, &decision))?;
        Ok(meant)
    }

    /// Answers a waiting question, and gives it. The id is needed only if several wait. It is a
    /// conflict if somebody else answered otherwise first.
    pub async fn answer(
        &self,
        run: &RunId,
        id: Option<&QuestionId>,
        answer: &str,
    ) -> Result<Question, Error> {
        let answer = answer.trim();
        if !(1..=MAX_ANSWER_BYTES).contains(&answer.len()) {
            return Err(Error::invalid("an answer must not be empty, or longer than 64 KiB"));
        }
        let (mut state, position) = self.journal.state(run).await?;
        id.iter().try_for_each(|id| check_not_answered_otherwise(&state, id, answer))?;
        let question = question_meant(&state, id)?;
        let answered =
            EventKind::QuestionAnswered { id: question.id.clone(), answer: answer.into() };
        self.deliver(vec![Event::new(None, answered)], &mut state, position).await?;
        check_not_answered_otherwise(&state, &question.id, answer)?;
        Ok(question)
    }

    /// Stores the answers, and brings `state`, which was read up to `position`, past them.
    async fn deliver(
        &self,
        answers: Vec<Event>,
        state: &mut RunState,
        mut position: u64,
    ) -> Result<(), Error> {
        let run = state.run_id.clone();
        for answer in answers {
            self.signal(&run, answer).await?;
        }
        self.workers().nudge(&run).await?;
        Ok(self.journal.each_event(&run, &mut position, |event| state.apply(&event)).await?)
    }
}

fn calls_meant(
    state: &RunState,
    id: Option<&ApprovalId>,
    decision: &Decision,
) -> Result<Vec<Approval>, Error> {
    let run = &state.run_id;
    let is_meant = |approval: &Approval| match id {
        Some(id) => approval.id == *id,
        None => !approval.outcome_unknown || matches!(decision, Decision::Deny(_)),
    };
    let (meant, others): (Vec<_>, Vec<_>) = state.approvals.iter().cloned().partition(is_meant);
    match (id, others.first()) {
        _ if !meant.is_empty() => Ok(meant),
        (Some(id), _) => {
            let earlier = state.decisions.get(id);
            earlier.iter().try_for_each(|_| check_not_overruled(state, id, decision))?;
            let earlier =
                earlier.map(|it| format!("; it was {}", in_words(it))).unwrap_or_default();
            let message = format!("nothing in run {run} waits under the id `{id}`{earlier}");
            Err(Error::new(ErrorKind::NotFound, message))
        }
        (None, Some(Approval { id, tool, .. })) => Err(Error::invalid(format!(
            "a call of {tool} may already have happened, so repeating it must be approved by its \
             id: `taskloom approve {run} {id}`"
        ))),
        (None, None) => {
            Err(Error::new(ErrorKind::NotFound, format!("nothing in run {run} is waiting")))
        }
    }
}

fn check_not_overruled(state: &RunState, id: &ApprovalId, own: &Decision) -> Result<(), Error> {
    // A call with no decision of its own was let through with its whole group.
    let first = state.decisions.get(id).unwrap_or(&Decision::Always);
    if matches!(first, Decision::Deny(_)) == matches!(own, Decision::Deny(_)) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Conflict, format!("the call `{id}` was already {}", in_words(first))))
}

fn in_words(decision: &Decision) -> String {
    match decision {
        Decision::Deny(reason) if reason.is_empty() => "denied".into(),
        Decision::Deny(reason) => format!("denied ({reason})"),
        _ => "approved".into(),
    }
}

fn question_meant(state: &RunState, id: Option<&QuestionId>) -> Result<Question, Error> {
    let run = &state.run_id;
    let open = Vec::from_iter(state.questions.open().filter(|it| id.is_none_or(|id| it.id == *id)));
    let not_found = |message| Err(Error::new(ErrorKind::NotFound, message));
    match (&open[..], id) {
        ([only], _) => Ok(Question::clone(only)),
        ([], Some(id)) => not_found(format!("no question in run {run} waits under the id `{id}`")),
        ([], None) => not_found(format!("no question in run {run} is waiting")),
        (several, _) => {
            let line = |it: &&Question| format!("\n[{}] {}", it.id, excerpt(&it.question, 200));
            let list: String = several.iter().take(20).map(line).collect();
            Err(Error::invalid(format!("{} questions wait, so give an id:{list}", several.len())))
        }
    }
}

fn check_not_answered_otherwise(state: &RunState, id: &QuestionId, own: &str) -> Result<(), Error> {
    match state.questions.answers().get(id).filter(|first| *first != own) {
        Some(first) => Err(Error::new(
            ErrorKind::Conflict,
            format!("the question `{id}` was already answered: {}", excerpt(first, 400)),
        )),
        None => Ok(()),
    }
}
