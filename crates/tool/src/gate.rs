//! The gate that every call passes: scope and schema before it runs, then limits on time and
//! size. Whatever goes wrong comes back as a result with advice, never as an error or a panic.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use serde_json::{Map, Value};
use taskloom_folder::{Comparison, Files, Surroundings, Trace};
use taskloom_protocol::{
    Digest, Effect, ToolError, ToolSpec,
    text::{excerpt, panic_message},
};
use tokio::time::timeout;

use crate::{
    CallContext, Output, PrepareImage, Reach, ToolContext, ToolOutput, context::Notes,
    group::Member, screening::screen,
};

const EMPTY_RESULT: &str = "(The call succeeded, and its result is empty.)";
/// Past this many tools, models choose among them noticeably worse.
const MANY_TOOLS: usize = 20;

/// The tools that one task may call.
#[derive(Debug)]
pub struct Scope {
    /// Sorted by name, and in step with `grants`.
    specs: Vec<ToolSpec>,
    grants: Vec<Arc<Grant>>,
    /// What the groups have to tell an agent, which may be nothing.
    pub instructions: String,
}

/// A tool, and the group through which a scope holds it.
struct Grant {
    group: String,
    member: Arc<Member>,
    surroundings: Arc<Surroundings>,
    files: Arc<Files>,
    prepare_image: PrepareImage,
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.group, self.member.spec.name)
    }
}

impl Scope {
    /// `members` pairs a group's name with a tool, and is sorted by the tool's name.
    pub(crate) fn new(
        members: impl Iterator<Item = (String, Arc<Member>)>,
        files: &Arc<Files>,
        prepare_image: PrepareImage,
    ) -> Self {
        let grant = |(group, member)| Grant {
            group,
            member,
            surroundings: Arc::clone(&files.surroundings),
            files: Arc::clone(files),
            prepare_image,
        };
        let grants: Vec<_> = members.map(grant).map(Arc::new).collect();
        if grants.len() > MANY_TOOLS {
            tracing::warn!("a task has {} tools; models choose better among fewer", grants.len());
        }
        Self {
            specs: grants.iter().map(|grant| grant.member.spec.clone()).collect(),
            grants,
            instructions: String::new(),
        }
    }

    /// The tools to offer the model, sorted by name.
    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// Checks a call as the model wrote it. A refusal is the result to send back.
    pub fn admit(&self, name: &str, arguments: &str) -> Result<Admitted, Box<ToolOutput>> {
        let found = self.specs.binary_search_by(|spec| spec.name.as_str().cmp(name));
        let grant = &self.grants[found.map_err(|_| self.not_in_scope(name))?];
        let refuse = |advice| Box::new(ToolOutput::error(grant.surroundings.redact(advice)));
        let arguments = match arguments.trim() {
            "" | "null" => Value::Object(Map::new()),
            text => serde_json::from_str(text).map_err(|error| {
                refuse(format!(
                    "the arguments of `{name}` are not valid JSON: {error}. \
                     Call it again with one JSON object."
                ))
            })?,
        };
        let schema = grant.member.schema().map_err(|defect| {
            refuse(format!("`{name}` cannot be used, because its own schema is invalid: {defect}"))
        })?;
        let arguments = schema.check(arguments).map_err(|defects| {
            refuse(format!(
                "the arguments of `{name}` do not fit its schema: {defects}. \
                 Correct them and call it again."
            ))
        })?;
        Ok(Admitted { grant: Arc::clone(grant), arguments })
    }

    fn not_in_scope(&self, name: &str) -> ToolOutput {
        let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
        let advice = match names.as_slice() {
            [] => "It has no tools, so answer without one.".to_owned(),
            names => format!("The tools available are: {}.", names.join(", ")),
        };
        let name = excerpt(name, 80);
        ToolOutput::error(format!("the tool `{name}` is not available to this task. {advice}"))
    }
}

/// A call that is in scope and has valid arguments. Getting it approved is up to the holder.
#[derive(Clone, Debug)]
pub struct Admitted {
    grant: Arc<Grant>,
    arguments: Value,
}

impl Admitted {
    /// The group through which the task has this tool.
    pub fn group(&self) -> &str {
        &self.grant.group
    }

    /// What the call does to the world.
    pub fn effect(&self) -> Effect {
        self.grant.member.spec.effect
    }

    /// Whether it needs approval, unless its group is allowed.
    pub fn asks(&self) -> bool {
        self.grant.member.asks
    }

    /// Whether its result moves by itself, so that a rerun must not repeat it as a check.
    pub fn is_volatile(&self) -> bool {
        self.grant.member.volatile
    }

    /// Whether a rerun may give a model the `result` that this call had in an earlier run.
    pub async fn may_be_told_again(&self, result: &ToolOutput) -> bool {
        self.grant.member.tool.may_be_told_again(result).await
    }

    /// Whether it may use the working folder in ways that we do not see.
    pub fn uses_disk(&self) -> bool {
        self.grant.member.uses_disk
    }

    /// How far its reading and writing can go.
    pub fn reach(&self) -> Reach {
        self.grant.member.reach
    }

    /// A digest of the tool's definition, such as a program's command. No key goes into it.
    pub fn fingerprint(&self) -> Digest {
        self.grant.member.fingerprint()
    }

    /// The arguments that the tool will get, after coercion.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// What the call would do, for the person who approves it. It is never cut.
    pub async fn preview(&self, call: CallContext) -> String {
        let Grant { member, surroundings, .. } = &*self.grant;
        let context = self.grant.context(call);
        let preview = async { member.tool.preview(&self.arguments, &context).await };
        let preview = timeout(member.time_limit, AssertUnwindSafe(preview).catch_unwind()).await;
        surroundings.redact(match preview {
            Ok(Ok(Some(preview))) => preview,
            _ => format!("{} {}", member.spec.name, self.arguments),
        })
    }

    /// Runs the call. Dropping the future cancels it.
    pub async fn run(self, call: CallContext) -> ToolOutput {
        let context = self.grant.context(call);
        let Grant { member, files, .. } = &*Arc::clone(&self.grant);
        // A tool that needs no working folder can do without one.
        if !member.uses_disk || self.effect() == Effect::Read || !context.workdir().is_dir() {
            return self.run_within_limits(context).await;
        }
        let (call, asks) = (context.call.clone(), member.asks);
        let comparison =
            match files.with_workspace(&call, move |it| Comparison::begin(it, asks)).await {
                (Ok(comparison), _) => comparison,
                (Err(error), trace) => {
                    let advice =
                        format!("the call did not run, as it could not be undone: {error}");
                    return ToolOutput { trace, ..ToolOutput::error(advice) };
                }
            };
        if let Some(safeguard) = call.safeguard.as_ref().filter(|_| member.outlives_calls) {
            safeguard.backups.expect_late_changes();
        }
        let output = self.run_within_limits(context).await;
        let trace = files.with_workspace(&call, |it| Ok(comparison.end(it))).await.0;
        let untracked =
            |error: ToolError| Trace { untracked: Some(error.to_string()), ..Trace::default() };
        ToolOutput { trace: trace.unwrap_or_else(untracked), ..output }
    }

    async fn run_within_limits(self, context: ToolContext) -> ToolOutput {
        let Self { grant, arguments } = self;
        let Member { tool, spec, time_limit, .. } = &*grant.member;
        let work =
            AssertUnwindSafe(async { tool.output(arguments, &context).await }).catch_unwind();
        let cut_short = |how: String| {
            let advice = match spec.effect {
                Effect::Read => "Try other arguments or another way.",
                _ => "It may have taken effect: check before you repeat it.",
            };
            ToolOutput::error(format!("`{}` {how}. {advice}", spec.name))
        };
        let mut output = match timeout(*time_limit, work).await {
            Ok(Ok(Ok(output))) if output.text.trim().is_empty() => {
                Output { text: EMPTY_RESULT.to_owned(), passages: Vec::new(), ..output }.into()
            }
            Ok(Ok(Ok(output))) => output.into(),
            Ok(Ok(Err(error))) => ToolOutput::error(error),
            Ok(Err(panic)) => cut_short(format!("crashed: {}", panic_message(&*panic))),
            Err(_) => cut_short(format!("timed out after {time_limit:?}")),
        };
        let Notes { mut trace, images, data, memories } = context.notes.into_inner();
        output.images.extend(images);
        output.data = output.data.or(data).filter(|_| output.ok && context.call.wants_data);
        for doubt in trace.doubts.drain(..) {
            if !context.call.is_piped {
                output.text += &format!("\n[{}]", doubt.message);
            }
            output.doubts.push(doubt);
        }
        screen(ToolOutput { trace, memories, ..output }, &grant.surroundings)
    }
}

impl Grant {
    fn context(&self, mut call: CallContext) -> ToolContext {
        if call.workdir.as_os_str().is_empty() {
            call.workdir.clone_from(&self.surroundings.workdir);
        }
        let workspace = self.surroundings.workspace.clone();
        ToolContext {
            call,
            workspace,
            notes: Default::default(),
            prepare_image: self.prepare_image,
        }
    }
}
