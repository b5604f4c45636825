//! Groups: the unit in which tools are offered to a task and approved by a person.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskloom_protocol::{Digest, Effect, ToolSpec};
use tokio::sync::OnceCell;

use crate::{Schema, Tool, ToolboxError};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(300);

/// Tools that are offered together, under a name that plans use.
#[derive(Clone)]
pub struct Group {
    pub(crate) name: String,
    is_built_in: bool,
    description: String,
    instructions: Option<String>,
    tools: Vec<Arc<dyn Tool>>,
    source: Option<Arc<dyn ToolSource>>,
    rules: Rules,
}

/// How far a call's reading and writing can go, which decides what a rerun may do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// No further than the working folder, through taskloom's own code.
    Files,
    /// A process that can see and change little but the working folder.
    Sandbox,
    /// Pages on the web.
    Web,
    /// A person, who answers a question.
    Person,
    /// Anything: a program, a server, a Rust tool, or a command that is not shut in.
    Outside,
}

#[derive(Clone)]
struct Rules {
    reach: Reach,
    /// Whether the tools may use the disk directly, past the overlay and without a record.
    uses_disk: bool,
    /// Whether what serves the calls goes on running between them.
    outlives_calls: bool,
    /// A digest of the settings that decide what the tools do.
    definition: Option<Digest>,
    asks: Option<bool>,
    volatile: bool,
    time_limit: Duration,
}

impl Group {
    /// An empty group. The planner chooses groups by their descriptions.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        let rules = Rules {
            reach: Reach::Outside,
            uses_disk: true,
            outlives_calls: false,
            definition: None,
            asks: None,
            volatile: false,
            time_limit: DEFAULT_TIME_LIMIT,
        };
        let name = name.into();
        let description = description.into();
        Self {
            name,
            is_built_in: false,
            description,
            instructions: None,
            tools: Vec::new(),
            source: None,
            rules,
        }
    }

    /// What plans call it.
    #[doc(hidden)]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds a tool.
    #[must_use]
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Arc::new(tool));
        self
    }

    /// Sets whether calls wait for approval. By default, all but reads do.
    #[must_use]
    pub fn asks(mut self, asks: bool) -> Self {
        self.rules.asks = Some(asks);
        self
    }

    /// Sets whether results move by themselves, like those of `recall`. A rerun does not repeat such
    /// reads to find out whether a task is stale. Default: no.
    #[must_use]
    pub fn volatile(mut self, volatile: bool) -> Self {
        self.rules.volatile = volatile;
        self
    }

    /// Marks the group as one of ours, which gives way to the user's names and leaves the disk alone.
    #[doc(hidden)]
    #[must_use]
    pub fn built_in(mut self) -> Self {
        self.rules.uses_disk = false;
        Self { is_built_in: true, ..self }
    }

    /// Sets what the agents that have the group are told in their system prompt.
    #[doc(hidden)]
    #[must_use]
    pub fn instructed(self, text: String) -> Self {
        Self { instructions: Some(text), ..self }
    }

    /// Whether the group is marked as [one of ours](Self::built_in).
    #[doc(hidden)]
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    pub(crate) fn specs(&self) -> impl Iterator<Item = taskloom_protocol::ToolSpec> {
        self.tools.iter().map(|tool| tool.spec())
    }

    /// Sets how far the tools reach. Default: outside.
    #[doc(hidden)]
    #[must_use]
    pub fn reach(mut self, reach: Reach) -> Self {
        self.rules.reach = reach;
        self.rules.uses_disk = matches!(reach, Reach::Sandbox | Reach::Outside);
        self
    }

    /// Says that the tools record their own changes to the working folder, or make none.
    #[doc(hidden)]
    #[must_use]
    pub fn records_its_changes(mut self, records: bool) -> Self {
        self.rules.uses_disk = !records;
        self
    }

    /// Sets the settings that go into each tool's fingerprint. They must hold no key.
    #[doc(hidden)]
    #[must_use]
    pub fn defined_by(mut self, settings: &Value) -> Self {
        self.rules.definition = Some(Digest::of_json(settings.clone()));
        self
    }

    pub(crate) fn tool_names(&self) -> impl Iterator<Item = String> {
        self.specs().map(|spec| spec.name)
    }

    /// The group without the tools of these names, if that leaves any.
    pub(crate) fn without(mut self, taken: &BTreeSet<String>) -> Option<Self> {
        if !taken.is_empty() {
            self.tools.retain(|tool| !taken.contains(&tool.spec().name));
        }
        (!self.tools.is_empty()).then_some(self)
    }

    /// Sets how long the gate lets one call run.
    #[doc(hidden)]
    #[must_use]
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.rules.time_limit = limit;
        self
    }

    /// Takes the tools from `source`, when they are first needed.
    #[doc(hidden)]
    #[must_use]
    pub fn loaded_from(mut self, source: impl ToolSource + 'static) -> Self {
        self.source = Some(Arc::new(source));
        self.rules.outlives_calls = true;
        self
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Something that must be started before its tools are known.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// Starts it, within a bounded time. The outcome is kept, a failure too, so this is called
    /// again only if its future was dropped.
    async fn load(&self) -> Result<LoadedTools, String>;

    /// Stops whatever `load` started, if anything.
    async fn shutdown(&self);
}

/// What a [`ToolSource`] gives.
pub struct LoadedTools {
    /// The tools.
    pub tools: Vec<Arc<dyn Tool>>,
    /// What the agents that have them are told in their system prompt.
    pub instructions: Option<String>,
}

/// A group as the planner and `taskloom tools` see it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupInfo {
    /// The name that plans use.
    pub name: String,
    /// What the group is for.
    pub description: String,
    /// Its tools; none for an MCP server that has not been started.
    pub tools: Vec<ToolSpec>,
    /// Whether any of them waits for approval.
    pub asks: bool,
    /// Why it cannot be used, if it is a broken skill or MCP server.
    pub error: Option<String>,
}

impl GroupInfo {
    /// Something that cannot be used, and why.
    #[doc(hidden)]
    pub fn unusable(name: String, cause: String) -> Self {
        Self {
            name,
            description: String::new(),
            tools: Vec::new(),
            asks: false,
            error: Some(cause),
        }
    }
}

/// A tool with the rules of the group that defined it, which it keeps in any other group.
pub(crate) struct Member {
    pub tool: Arc<dyn Tool>,
    pub spec: ToolSpec,
    pub home: String,
    pub asks: bool,
    pub volatile: bool,
    pub time_limit: Duration,
    pub reach: Reach,
    pub uses_disk: bool,
    pub outlives_calls: bool,
    definition: Option<Digest>,
    schema: OnceLock<Result<Schema, String>>,
}

impl Member {
    fn register(tools: Vec<Arc<dyn Tool>>, home: &str, rules: &Rules) -> Vec<Arc<Self>> {
        let member = |tool: Arc<dyn Tool>| {
            let spec = tool.spec();
            Arc::new(Self {
                asks: rules.asks.unwrap_or(spec.effect != Effect::Read),
                tool,
                spec,
                home: home.to_owned(),
                volatile: rules.volatile,
                time_limit: rules.time_limit,
                reach: rules.reach,
                uses_disk: rules.uses_disk,
                outlives_calls: rules.outlives_calls,
                definition: rules.definition.clone(),
                schema: OnceLock::new(),
            })
        };
        tools.into_iter().map(member).collect()
    }

    /// The same tool as `GROUP__NAME`.
    fn qualified(&self) -> Arc<Self> {
        let mut spec = self.spec.clone();
        spec.name = format!("{}__{}", self.home, spec.name);
        Arc::new(Self {
            tool: Arc::clone(&self.tool),
            spec,
            home: self.home.clone(),
            definition: self.definition.clone(),
            schema: OnceLock::new(),
            ..*self
        })
    }

    /// The description is left out: it tells a model about the tool, and changes nothing in a call.
    pub fn fingerprint(&self) -> Digest {
        let ToolSpec { name, effect, .. } = &self.spec;
        Digest::of_json(json!([name, effect, self.definition]))
    }

    /// Compiled at the first call, since a run uses few of the tools that it could.
    pub fn schema(&self) -> Result<&Schema, &String> {
        self.schema.get_or_init(|| Schema::new(&self.spec.parameters)).as_ref()
    }
}

/// A group inside a toolbox.
pub(crate) struct RegisteredGroup {
    pub name: String,
    description: String,
    pub instructions: OnceLock<String>,
    members: Members,
}

enum Members {
    Ready(Vec<Arc<Member>>),
    Lazy {
        source: Arc<dyn ToolSource>,
        rules: Rules,
        loaded: OnceCell<Result<Vec<Arc<Member>>, String>>,
    },
}

impl From<Group> for RegisteredGroup {
    fn from(Group { name, description, instructions, tools, source, rules, .. }: Group) -> Self {
        let members = match source {
            Some(source) => Members::Lazy { source, rules, loaded: OnceCell::new() },
            None => Members::Ready(Member::register(tools, &name, &rules)),
        };
        let instructions = instructions.map(OnceLock::from).unwrap_or_default();
        Self { name, description, instructions, members }
    }
}

impl RegisteredGroup {
    /// A group of tools that other groups define.
    pub fn borrowing(name: &str, description: &str, members: Vec<Arc<Member>>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            instructions: OnceLock::new(),
            members: Members::Ready(members),
        }
    }

    /// The tools, if they are known without starting anything.
    pub fn known(&self) -> Option<&[Arc<Member>]> {
        match &self.members {
            Members::Ready(members) => Some(members),
            Members::Lazy { loaded, .. } => loaded.get()?.as_deref().ok(),
        }
    }

    pub async fn load(&self) -> Result<&[Arc<Member>], ToolboxError> {
        match &self.members {
            Members::Ready(members) => Ok(members),
            Members::Lazy { source, rules, loaded } => {
                let load = || async {
                    let LoadedTools { tools, instructions } = source.load().await?;
                    instructions.into_iter().for_each(|text| _ = self.instructions.set(text));
                    Ok(Member::register(tools, &self.name, rules))
                };
                loaded.get_or_init(load).await.as_deref().map_err(|reason| {
                    ToolboxError::Unavailable { group: self.name.clone(), reason: reason.clone() }
                })
            }
        }
    }

    /// The loaded tools, as they are named beside `all`. A user cannot rename a server's tool, so
    /// one whose name is taken twice gets its group's name in front.
    pub fn named_among(&self, all: &[&[Arc<Member>]]) -> Vec<Arc<Member>> {
        let clashes = |member: &Member| {
            let all = all.iter().copied().flatten();
            all.filter(|other| other.spec.name == member.spec.name).count() > 1
        };
        let name = |member: &Arc<Member>| match self.members {
            Members::Lazy { .. } if clashes(member) => member.qualified(),
            _ => Arc::clone(member),
        };
        self.known().into_iter().flatten().map(name).collect()
    }

    pub async fn shutdown(&self) {
        if let Members::Lazy { source, .. } = &self.members {
            source.shutdown().await;
        }
    }

    pub fn info(&self) -> GroupInfo {
        let known = self.known();
        GroupInfo {
            name: self.name.clone(),
            description: self.description.clone(),
            tools: known.into_iter().flatten().map(|member| member.spec.clone()).collect(),
            asks: known.is_none_or(|members| members.iter().any(|member| member.asks)),
            error: None,
        }
    }
}
