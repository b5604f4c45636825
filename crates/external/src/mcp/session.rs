//! One connection to an MCP server. Nothing here waits without a limit.
//!
//! An error's text is a predicate, such as "exited with code 1": the caller names the server.

use std::{error::Error, future::pending, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam,
        ClientConfig, Implementation, ListToolsRequest, PaginatedRequestParams, ProtocolVersion,
        RequestId, ServerResult,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
        RunningService,
    },
    transport::{
        StreamableHttpClientTransport, auth::AuthClient,
        streamable_http_client::StreamableHttpError,
    },
};
use serde_json::Value;
use taskloom_tool::ToolError;
use tokio::{runtime::Handle, time::timeout};

use super::{McpConfig, address::ServerAddress, halves, http, login, stdio::ServerProcess};
use crate::process::Ending;

const CLOSE_TIME: Duration = Duration::from_millis(500);

type Service = RunningService<RoleClient, ClientConfig>;

pub(super) struct McpSession {
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    process: Option<ServerProcess>,
    config: McpConfig,
}

type Handshake = BoxFuture<'static, Result<Service, ClientInitializeError>>;

/// Why a server could not be started.
struct FailedStart {
    fault: String,
    /// Whether it is up, and turned the handshake down.
    was_refused: bool,
}

impl McpSession {
    /// Starts or reaches the server, and lists its tools.
    ///
    /// The older handshake goes first, since an older server may hang or die at the newer one.
    pub async fn open(server: &ServerAddress) -> Result<(Self, Vec<Value>), String> {
        let first = match Self::open_by(server, ClientLifecycleMode::Initialize).await {
            Err(failure) if failure.was_refused => failure.fault,
            opened => return opened.map_err(|failure| failure.fault),
        };
        let newer =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        Self::open_by(server, newer).await.map_err(|second| match second.fault == first {
            true => first,
            false => {
                format!("{first}\nUnder protocol {}, it {}", ProtocolVersion::LATEST, second.fault)
            }
        })
    }

    async fn open_by(
        server: &ServerAddress,
        mode: ClientLifecycleMode,
    ) -> Result<(Self, Vec<Value>), FailedStart> {
        let ServerAddress { name, config, .. } = server;
        let failure = |fault, was_refused| FailedStart {
            fault: http::without_query(fault, config),
            was_refused,
        };
        let limit = ("startup_timeout_s", config.startup_timeout_s);
        let connected = bounded(connect(server, mode), limit, None).await;
        let (process, handshake) = connected.map_err(|fault| failure(fault, false))?;
        let mut was_refused = false;
        let start = async {
            let service = handshake.await.map_err(|error| -> ToolError {
                if error.is_authorization_required() {
                    return format!("it needs a login (`taskloom login {name}`) or another token")
                        .into();
                }
                was_refused = matches!(error, ClientInitializeError::JsonRpcError(_))
                    || root_cause(&error).to_string().contains("HTTP 4");
                error.into()
            })?;
            let tools = list_tools(service.peer()).await?;
            Ok((service, tools))
        };
        let started = bounded(start, limit, process.as_ref()).await;
        let (service, tools) = started.map_err(|fault| failure(fault, was_refused))?;
        let peer = service.peer().clone();
        Ok((
            Self { peer, service: Mutex::new(Some(service)), process, config: config.clone() },
            tools,
        ))
    }

    /// What the server said in its handshake about using its tools.
    pub fn instructions(&self) -> Option<String> {
        self.peer.peer_info()?.instructions.clone().filter(|text| !text.trim().is_empty())
    }

    /// Whether the server has gone.
    pub fn is_over(&self) -> bool {
        self.peer.is_transport_closed()
            || self.process.as_ref().is_some_and(ServerProcess::has_exited)
    }

    pub async fn call(&self, params: CallToolRequestParams) -> Result<CallToolResult, String> {
        let McpConfig { timeout_s, .. } = self.config;
        let exchange = async {
            let request = CallToolRequest::new(params);
            let options = PeerRequestOptions::with_timeout(Duration::from_secs(timeout_s));
            let options = options.reset_timeout_on_progress();
            let handle = self.peer.send_cancellable_request(request.into(), options).await?;
            let mut in_flight = InFlight { peer: &self.peer, id: Some(handle.id.clone()) };
            let response = handle.await_response().await;
            in_flight.id = None;
            match response {
                Ok(ServerResult::CallToolResult(result)) => Ok(Ok(result)),
                Ok(_) => Ok(Err("answered with something other than a tool's result".to_owned())),
                Err(ServiceError::Timeout { .. }) => Ok(Err(timed_out(("timeout_s", timeout_s)))),
                Err(error) => Err(error.into()),
            }
        };
        let ceiling = ("max_timeout_s", self.config.longest_call_s());
        bounded(exchange, ceiling, self.process.as_ref())
            .await
            .map_err(|fault| http::without_query(fault, &self.config))?
    }

    /// Ends the session politely, then by force.
    pub async fn close(&self) {
        let service = self.service.lock().take();
        if let Some(mut service) = service {
            let _ = service.close_with_timeout(CLOSE_TIME).await;
        }
        if let Some(process) = &self.process {
            process.stop().await;
        }
    }
}

async fn connect(
    server: &ServerAddress,
    mode: ClientLifecycleMode,
) -> Result<(Option<ServerProcess>, Handshake), ToolError> {
    let config = &server.config;
    let identity = Implementation::new("taskloom", env!("CARGO_PKG_VERSION"));
    let client = ClientConfig::new(Default::default(), identity)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    if config.url.is_none() {
        let (process, (stdout, stdin)) = ServerProcess::start(server)?;
        let pipes = (halves::mended_lines(stdout), stdin);
        return Ok((Some(process), client.serve_with_lifecycle(pipes, mode).boxed()));
    }
    let url = http::url_of(config)?;
    let (http, settings) = http::client(&url, config)?;
    let http = halves::Mending(http);
    let has_token = settings.custom_headers.contains_key(&reqwest::header::AUTHORIZATION);
    let login = if has_token { None } else { login::stored(server, &url).await? };
    let handshake = match login {
        Some(login) => {
            let transport =
                StreamableHttpClientTransport::with_client(AuthClient::new(http, login), settings);
            client.serve_with_lifecycle(transport, mode).boxed()
        }
        None => {
            let transport = StreamableHttpClientTransport::with_client(http, settings);
            client.serve_with_lifecycle(transport, mode).boxed()
        }
    };
    Ok((None, handshake))
}

/// As JSON, since rmcp's own type for a page fails whole if one tool on it is odd.
async fn list_tools(peer: &Peer<RoleClient>) -> Result<Vec<Value>, ToolError> {
    let mut tools = Vec::new();
    let mut cursor = None;
    loop {
        let request =
            ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let page = serde_json::to_value(peer.send_request(request.into()).await?)?;
        tools.extend_from_slice(page["tools"].as_array().ok_or("it gave no list of tools")?);
        cursor = page["nextCursor"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        if cursor.is_none() {
            return Ok(tools);
        }
    }
}

fn timed_out((key, seconds): (&str, u64)) -> String {
    format!("timed out: no answer within {seconds}s (its `{key}`)")
}

/// The server's own words, if `error` is an answer of its.
fn answer_in(error: &ToolError) -> Option<String> {
    let data = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ClientInitializeError::JsonRpcError(data)), _)
        | (_, Some(ServiceError::McpError(data))) => data,
        _ => return None,
    };
    Some(format!("answered with an error: {}", data.message))
}

/// Waits for `work` while the server lives and the limit, a config key with its seconds, allows.
async fn bounded<T>(
    work: impl Future<Output = Result<T, ToolError>>,
    (key, seconds): (&str, u64),
    process: Option<&ServerProcess>,
) -> Result<T, String> {
    let lost = async {
        match process {
            Some(process) => process.lost().await,
            None => pending().await,
        }
    };
    let outcome = tokio::select! {
        outcome = timeout(Duration::from_secs(seconds), work) => outcome,
        () = lost => Ok(Err(ServiceError::TransportClosed.into())),
    };
    let fault = match (outcome, process) {
        (Ok(Ok(value)), _) => return Ok(value),
        (Err(_), _) => timed_out((key, seconds)),
        (Ok(Err(error)), _) if let Some(answer) = answer_in(&error) => answer,
        (Ok(Err(error)), Some(process)) => match process.exit().await {
            // It may have left only because we hung up on it.
            Some(Ending::Exited(status)) if status.success() => {
                format!("exited with code 0 ({})", root_cause(&*error))
            }
            Some(ending) => ending.to_string(),
            None => format!("failed: {}", root_cause(&*error)),
        },
        (Ok(Err(error)), None) => format!("failed: {}", root_cause(&*error)),
    };
    Err(match process.map(ServerProcess::stderr).filter(|stderr| !stderr.is_empty()) {
        Some(stderr) => format!("{fault}\n[standard error]\n{stderr}"),
        None => fault,
    })
}

/// rmcp's outer errors only name its own types, and two of them do not give their source.
fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    if let Some(ClientInitializeError::TransportError { error, .. }) = error.downcast_ref() {
        return root_cause(error);
    }
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => error.source().map_or(error, root_cause),
    }
}

/// Tells the server to stop work on a request that nobody waits for any more.
struct InFlight<'a> {
    peer: &'a Peer<RoleClient>,
    id: Option<RequestId>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.id.take(), Handle::try_current()) {
            let peer = self.peer.clone();
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}
