//! A store to test, a scripted summarizer, and short ways to use them.

use std::{ops::Deref, sync::Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};
use taskloom_folder::Surroundings;
use taskloom_memory::{Entry, Finished, Memory, RunMemory, Summarizer, open, snapshot};
use taskloom_model::Embedder;
use taskloom_tool::{CallContext, Group, ToolOutput};
use taskloom_tools::ToolsConfig;

use crate::stores::TestDatabase;

/// A new, empty store. The behaviour tests get theirs here and nowhere else.
pub struct Store {
    database: TestDatabase,
    memory: Memory,
}

impl Store {
    pub async fn new() -> Self {
        let database = TestDatabase::new();
        Self { memory: open(&database.open(), None), database }
    }

    /// A second connection, as another process would have.
    pub fn reopen(&self, embedder: Option<Embedder>) -> Memory {
        open(&self.database.open(), embedder)
    }

    pub async fn with(texts: &[&str]) -> Self {
        let store = Self::new().await;
        for text in texts {
            store.add(text).await.unwrap();
        }
        store
    }
}

impl Deref for Store {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

pub async fn import(memory: &Memory, entries: impl IntoIterator<Item = Value>) -> usize {
    let lines: String = entries.into_iter().map(|entry| format!("{entry}\n")).collect();
    memory.import(&lines).await.unwrap()
}

pub fn texts(entries: Vec<Entry>) -> Vec<String> {
    entries.into_iter().map(|entry| entry.text).collect()
}

pub async fn search(memory: &Memory, query: &str) -> Vec<String> {
    texts(memory.search(query, 10).await.unwrap().entries)
}

pub async fn begin(memory: &Memory, run: &str) -> RunMemory {
    RunMemory::new(memory.clone(), run.into(), snapshot(memory).await.unwrap())
}

pub fn finished(goal: &str) -> Finished {
    Finished {
        goal: goal.into(),
        answer: "Done.".into(),
        tasks: vec![("a".into(), "ok".into())],
        ..Finished::default()
    }
}

/// A whole run, for which the summarizer gives `reply`.
pub async fn distil(memory: &Memory, run: &str, goal: &str, reply: impl ToString) {
    begin(memory, run).await.distil(&finished(goal), &Scripted::says(reply)).await.unwrap();
}

/// A whole run that yields `fact` and no episode.
pub async fn learn(memory: &Memory, run: &str, fact: Value) {
    distil(memory, run, "Learn", json!({"facts": [fact]})).await;
}

/// Calls a memory tool through the gate, as `task` would.
pub async fn call(run: &RunMemory, task: &str, tool: &str, arguments: Value) -> ToolOutput {
    let group = run.tools().into_iter().fold(Group::new("memory", "Memory"), Group::tool);
    let toolbox =
        taskloom_tools::toolbox(&ToolsConfig::default(), Surroundings::default(), vec![group]);
    let scope = toolbox.unwrap().scope(&["memory".into()]).await.unwrap();
    let call = scope.admit(tool, &arguments.to_string()).unwrap();
    call.run(CallContext { task: Some(task.into()), ..CallContext::default() }).await
}

/// Gives one reply to everything, and keeps what it was asked. By default it fails.
#[derive(Default)]
pub struct Scripted {
    reply: Option<String>,
    inputs: Mutex<Vec<String>>,
}

impl Scripted {
    pub fn says(reply: impl ToString) -> Self {
        Self { reply: Some(reply.to_string()), ..Self::default() }
    }

    pub fn inputs(&self) -> Vec<String> {
        self.inputs.lock().unwrap().clone()
    }
}

#[async_trait]
impl Summarizer for Scripted {
    async fn ask(&self, _: &str, input: &str, _: Option<&Value>) -> Option<String> {
        self.inputs.lock().unwrap().push(input.into());
        self.reply.clone()
    }
}

/// Replies with what a future gives, so that a test can act while the model is thinking.
pub struct Meanwhile<F>(pub F);

#[async_trait]
impl<F: Fn() -> R + Send + Sync, R: Future<Output = &'static str> + Send> Summarizer
    for Meanwhile<F>
{
    async fn ask(&self, _: &str, _: &str, _: Option<&Value>) -> Option<String> {
        Some(self.0().await.into())
    }
}

/// Seeded text from the characters that trouble parsers.
pub fn noise(rng: &mut fastrand::Rng) -> String {
    const PIECES: &str =
        "a|n|'t|c|+|#|.|1|2023|May|31|-| |\n|\"|\\|:|{|}|用|회|ก|้|é|\u{301}|İ|ß|ﷺ|🙂|’|?|*";
    let pieces: Vec<&str> = PIECES.split('|').collect();
    (0..rng.usize(1..20)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}
