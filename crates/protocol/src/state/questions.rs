//! A run's questions, open and answered.

use std::collections::{BTreeMap, HashMap};

use crate::{Question, QuestionId, TaskId};

/// What agents have asked, and what people have said.
#[derive(Clone, Debug, Default)]
pub struct Questions {
    /// In the order of asking.
    open: BTreeMap<usize, Question>,
    turns: HashMap<QuestionId, usize>,
    /// What each task, or else the planner, has asked.
    asked: HashMap<Option<TaskId>, Vec<QuestionId>>,
    answers: BTreeMap<QuestionId, String>,
    /// Each answered question's words, with the answer.
    exchanges: Vec<(String, String)>,
}

impl Questions {
    /// Those that wait.
    pub fn open(&self) -> impl Iterator<Item = &Question> {
        self.open.values()
    }

    /// The one with this id, if it waits.
    pub fn get(&self, id: &QuestionId) -> Option<&Question> {
        self.open.get(self.turns.get(id)?)
    }

    /// Whether `task`, or else the planner, waits for an answer.
    pub fn block(&self, task: Option<&TaskId>) -> bool {
        self.asked.get(&task.cloned()).into_iter().flatten().any(|id| self.get(id).is_some())
    }

    /// The answers so far.
    pub fn answers(&self) -> &BTreeMap<QuestionId, String> {
        &self.answers
    }

    /// Each answered question's words with its answer, in the order of answering.
    pub fn exchanges(&self) -> &[(String, String)] {
        &self.exchanges
    }

    pub(crate) fn ask(&mut self, task: Option<&TaskId>, question: &Question) {
        let asked = self.asked.entry(task.cloned()).or_default();
        if asked.contains(&question.id) || self.answers.contains_key(&question.id) {
            return;
        }
        asked.push(question.id.clone());
        let next_turn = self.turns.len();
        let turn = *self.turns.entry(question.id.clone()).or_insert(next_turn);
        let open = self.open.entry(turn).or_insert_with(|| question.clone());
        if open.task != question.task {
            open.also_asked_by.push(question.task.clone());
        }
    }

    /// The first answer stands.
    pub(crate) fn answer(&mut self, id: &QuestionId, answer: &str) {
        if let Some(asked) = self.turns.get(id).and_then(|turn| self.open.remove(turn)) {
            self.exchanges.push((asked.question, answer.to_owned()));
            self.answers.insert(id.clone(), answer.to_owned());
        }
    }

    pub(crate) fn withdraw_all(&mut self) {
        self.open.clear();
        self.asked.clear();
    }
}
