//! Runs as MCP tools. The calling model can approve nothing.

mod results;
mod tools;

use std::time::Duration;

use futures::StreamExt;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        JsonObject, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
        ServerCapabilities, ServerConfig,
    },
    service::{RequestContext, ServerInitializeError},
};
use taskloom_engine::{Engine, RunHandle, RunOptions};
use taskloom_external::mended_lines;
use taskloom_protocol::{RunId, RunStatus};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    results::Progress,
    tools::{LONGEST_WAIT_S, NamedRun, Wait},
};
use crate::{
    submission::{GoalSubmission, PlanSubmission, Submission, decode},
    trace,
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Why an MCP session could not be held.
#[derive(Debug, thiserror::Error)]
#[error("the MCP session failed: {0}")]
pub struct McpError(String);

/// Serves one MCP client until it goes or `shutdown` comes, then interrupts its runs.
pub async fn serve_mcp(
    engine: Engine,
    options: RunOptions,
    transport: (impl AsyncRead + Send + Unpin + 'static, impl AsyncWrite + Send + Unpin + 'static),
    shutdown: impl Future<Output = ()>,
) -> Result<(), McpError> {
    let calls = TaskTracker::new();
    let stopping = CancellationToken::new();
    let options = options.label("mcp").confined(true);
    let server = Server { engine, options, calls: calls.clone(), stopping: stopping.clone() };
    let session = async {
        match server.serve((mended_lines(transport.0), transport.1)).await {
            Ok(session) => session.waiting().await.map(drop).map_err(|error| error.to_string()),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.to_string()),
        }
    };
    let mut session = std::pin::pin!(session);
    let ended = tokio::select! {
        ended = &mut session => ended,
        () = shutdown => Ok(()),
    };
    stopping.cancel();
    calls.close();
    calls.wait().await;
    ended.map_err(McpError)
}

struct Server {
    engine: Engine,
    options: RunOptions,
    calls: TaskTracker,
    stopping: CancellationToken,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("taskloom", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // The tools are still of use if the groups cannot be listed. A call will then say why.
        let groups = async { self.engine.up_to_date()?.tool_groups(self.options.clone()).await };
        let groups = groups.await.unwrap_or_default();
        Ok(ListToolsResult::with_all_items(tools::list(&groups)))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _call = self.calls.token();
        let arguments = call.arguments.unwrap_or_default();
        let parent = context.meta.get("traceparent").and_then(|it| it.as_str()).map(str::to_owned);
        let name = &*call.name;
        let Some(result) =
            trace::within(parent, self.call(name, arguments, &context)).await.transpose()
        else {
            return Err(ErrorData::invalid_params(format!("there is no tool `{name}`"), None));
        };
        let refusal =
            |cause: Cause| CallToolResult::error(vec![ContentBlock::text(cause.to_string())]);
        Ok(result.unwrap_or_else(refusal).into())
    }
}

type Cause = Box<dyn std::error::Error + Send + Sync>;
type Context = RequestContext<RoleServer>;

impl Server {
    /// None if there is no such tool.
    async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
        context: &Context,
    ) -> Result<Option<CallToolResult>, Cause> {
        let run = match tool {
            "run_goal" | "run_plan" | "resume_run" => {
                let handle = match tool {
                    "run_goal" => {
                        self.start(Submission::Goal(decode::<GoalSubmission>(arguments)?)).await?
                    }
                    "run_plan" => {
                        self.start(Submission::Plan(decode::<PlanSubmission>(arguments)?)).await?
                    }
                    _ => self.resume(arguments).await?,
                };
                return self.attend(handle, context).await.map(Some);
            }
            "start_run" if arguments.contains_key("run_id") => {
                self.leave_running(self.resume(arguments).await?)
            }
            "start_run" => self.leave_running(self.start(arguments.try_into()?).await?),
            "wait_run" => self.wait(decode(arguments)?, context).await?,
            "get_run_result" => self.named(arguments).await?,
            "cancel_run" => {
                let run = self.named(arguments).await?;
                self.engine.runs().cancel(&run).await?;
                run
            }
            _ => return Ok(None),
        };
        Ok(Some(results::short(&self.engine.runs().report(&run).await?)))
    }

    async fn named(&self, arguments: JsonObject) -> Result<RunId, Cause> {
        let NamedRun { run_id } = decode(arguments)?;
        Ok(self.engine.resolve_for(&run_id, self.options.clone()).await?)
    }

    async fn start(&self, submission: Submission) -> Result<RunHandle, Cause> {
        Ok(self.engine.up_to_date()?.start(submission.request(self.options.clone())?).await?)
    }

    async fn resume(&self, arguments: JsonObject) -> Result<RunHandle, Cause> {
        Ok(self
            .engine
            .up_to_date()?
            .resume(&self.named(arguments).await?, self.options.clone())
            .await?)
    }

    /// Lets the run outlive the call, until the session ends.
    fn leave_running(&self, mut handle: RunHandle) -> RunId {
        let (run, stopping) = (handle.id().clone(), self.stopping.clone());
        self.calls.spawn(async move {
            if stopping.run_until_cancelled(handle.by_ref().count()).await.is_none() {
                handle.interrupt();
            }
            if let Err(error) = handle.report().await {
                tracing::warn!("{error}");
            }
        });
        run
    }

    /// Giving up on this call leaves the run alone.
    async fn wait(&self, wait: Wait, context: &Context) -> Result<RunId, Cause> {
        let runs = self.engine.runs();
        let run = self.engine.resolve_for(&wait.run_id, self.options.clone()).await?;
        let stopped = async {
            while runs.status(&run).await? == RunStatus::Running
                && !self.stopping.is_cancelled()
                && !context.ct.is_cancelled()
            {
                sleep(POLL_INTERVAL).await;
            }
            Ok::<_, Cause>(())
        };
        let patience = Duration::from_secs_f64(wait.timeout_s.clamp(0.0, LONGEST_WAIT_S));
        timeout(patience, stopped).await.unwrap_or(Ok(()))?;
        Ok(run)
    }

    /// Tells the client how the run goes, until the run or the call ends.
    async fn attend(&self, mut run: RunHandle, context: &Context) -> Result<CallToolResult, Cause> {
        let relay = async {
            let token = context.meta.get_progress_token();
            let mut progress = Progress::default();
            while let Some(event) = run.next_event().await {
                if let Some((token, message)) = token.clone().zip(progress.note(run.id(), event)) {
                    let news = ProgressNotificationParam::new(token, progress.notes.into());
                    // A client that has gone is noticed through the call's cancellation.
                    let _ = context.peer.notify_progress(news.with_message(message)).await;
                }
            }
        };
        tokio::select! {
            biased;
            () = self.stopping.cancelled() => run.interrupt(),
            () = context.ct.cancelled() => match context.peer.is_transport_closed() {
                true => run.interrupt(),
                false => run.cancel(),
            },
            () = relay => {}
        }
        Ok(results::whole(&run.report().await?))
    }
}
