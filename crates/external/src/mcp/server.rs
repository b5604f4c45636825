//! An MCP server as the source of a group's tools. One that has gone is started again.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Value, json};
use taskloom_protocol::{Effect, ToolSpec, text::excerpt};
use taskloom_tool::{LoadedTools, Output, Tool, ToolContext, ToolError, ToolSource};
use tokio::sync::Mutex;

use super::{address::ServerAddress, content, listing, session::McpSession};

/// How often a server is started again without having answered a call in between.
const MAX_RESTARTS: u32 = 3;
const MAX_INSTRUCTIONS_BYTES: usize = 8000;

#[derive(Clone)]
pub(crate) struct McpServer {
    address: Arc<ServerAddress>,
    connection: Arc<Mutex<Connection>>,
}

#[derive(Default)]
struct Connection {
    /// None before the first start, and after the shutdown.
    session: Option<Arc<McpSession>>,
    restarts: u32,
}

impl McpServer {
    pub fn new(address: ServerAddress) -> Self {
        Self { address: address.into(), connection: Arc::default() }
    }

    /// A call is sent again only if it is a read, since the server may have acted on it.
    async fn call(
        &self,
        params: CallToolRequestParams,
        effect: Effect,
    ) -> Result<CallToolResult, String> {
        let mut session = self.session().await?;
        let mut result = session.call(params.clone()).await;
        if result.is_err() && session.is_over() && effect == Effect::Read {
            session = self.session().await?;
            result = session.call(params).await;
        }
        match result {
            Ok(_) => self.connection.lock().await.restarts = 0,
            Err(fault) if session.is_over() && effect != Effect::Read => {
                return Err(format!(
                    "{fault}\nThe call may have taken effect: check before you repeat it."
                ));
            }
            Err(_) => {}
        }
        result
    }

    async fn session(&self) -> Result<Arc<McpSession>, String> {
        let mut connection = self.connection.lock().await;
        let session = connection.session.clone().ok_or("has been shut down")?;
        if !session.is_over() {
            return Ok(session);
        }
        if connection.restarts == MAX_RESTARTS {
            return Err(format!("has gone, and was started again {MAX_RESTARTS} times in vain"));
        }
        connection.restarts += 1;
        let (session, _) = McpSession::open(&self.address).await?;
        Ok(connection.session.insert(session.into()).clone())
    }

    fn blame(&self, fault: &str) -> String {
        format!("the MCP server `{}` {fault}", self.address.name)
    }
}

#[async_trait]
impl ToolSource for McpServer {
    async fn load(&self) -> Result<LoadedTools, String> {
        let ServerAddress { name, config, .. } = &*self.address;
        let (session, listed) =
            McpSession::open(&self.address).await.map_err(|it| self.blame(&it))?;
        let specs = listing::specs(&listed, config).map_err(|fault| self.blame(&fault))?;
        for tool in config.effects.keys().filter(|tool| specs.iter().all(|it| it.name != **tool)) {
            tracing::warn!("mcp.{name}.effects: the server offers no tool `{tool}`");
        }
        let instructions = session.instructions().map(|text| {
            format!(
                "The server `{name}` says of its tools:\n{}",
                excerpt(&text, MAX_INSTRUCTIONS_BYTES)
            )
        });
        self.connection.lock().await.session = Some(session.into());
        let tool = |spec| -> Arc<dyn Tool> { Arc::new(McpTool { spec, server: self.clone() }) };
        Ok(LoadedTools { tools: specs.into_iter().map(tool).collect(), instructions })
    }

    async fn shutdown(&self) {
        if let Some(session) = self.connection.lock().await.session.take() {
            session.close().await;
        }
    }
}

struct McpTool {
    spec: ToolSpec,
    server: McpServer,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let mut params = CallToolRequestParams::new(self.spec.name.clone())
            .with_arguments(serde_json::from_value(arguments)?);
        if let Some(workspace) = context.workspace() {
            params.meta = serde_json::from_value(json!({"taskloom/workspace": workspace}))?;
        }
        let result = self.server.call(params, self.spec.effect).await;
        let result = result.map_err(|fault| self.server.blame(&fault))?;
        Ok(content::render(result, &self.spec.name, context).await?)
    }
}
