//! OAuth for a server at a URL: the login in a browser, and the file that keeps its tokens.

use std::{
    fs::{DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
};
use taskloom_protocol::Digest;
use taskloom_protocol::keys::LaterSecrets;
use taskloom_tool::ToolError;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::{JoinSet, spawn_blocking},
    time::timeout,
};
use url::Url;

use super::{
    address::ServerAddress,
    http::{secret_in, url_of},
};
use crate::keys::{LOGINS, tokens_in};

const TIME_TO_LOG_IN: Duration = Duration::from_secs(600);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const CALLBACK: &str = "/callback";
const PAGE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n\
                    You can close this tab, and go back to taskloom.";

/// Has a person authorise taskloom at the address that `show` is given, and keeps the tokens.
pub(crate) async fn log_in(
    server: &ServerAddress,
    show: &(dyn Fn(&str) + Sync),
) -> Result<(), ToolError> {
    let url = url_of(&server.config)?;
    let store = TokenFile::of(server, &url).ok_or("there is no home folder to keep a login in")?;
    let mut manager = manager(url, store).await?;
    manager.set_metadata(manager.resolve_metadata().await?.metadata);

    let listener =
        TcpListener::bind(("127.0.0.1", server.config.callback_port.unwrap_or(0))).await?;
    let origin = Url::parse(&format!("http://{}", listener.local_addr()?))?;
    // Otherwise a resource that names no scope gets all that its authority has.
    let mut request = AuthorizationRequest::new(origin.join(CALLBACK)?)
        .with_client_name("taskloom")
        .with_initial_scope_selection();
    if let Some(client) = &server.config.client_id {
        request = request.with_preregistered_client(client);
    }
    if let Some(secret) = client_secret(server)? {
        request = request.with_client_secret(secret);
    }
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
    show(session.get_authorization_url());

    let target = timeout(TIME_TO_LOG_IN, callback(&listener)).await;
    let redirect = origin.join(&target.map_err(|_| "nobody logged in within 10 minutes")??)?;
    if let Some((_, error)) = redirect.query_pairs().find(|(name, _)| name == "error") {
        return Err(format!("the login was refused: {error}").into());
    }
    session.handle_callback_url(redirect.as_str()).await?;
    Ok(())
}

/// What signs requests to the server and refreshes its token, if somebody has logged in.
pub(super) async fn stored(
    server: &ServerAddress,
    url: &Url,
) -> Result<Option<AuthorizationManager>, AuthError> {
    let Some(store) = TokenFile::of(server, url).filter(|it| it.path.exists()) else {
        return Ok(None);
    };
    let mut manager = manager(url.clone(), store).await?;
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    // A refresh needs the secret too, which is not stored.
    if let Some((client, secret)) = server.config.client_id.as_ref().zip(client_secret(server)?) {
        let client = OAuthClientConfig::new(client, url.as_str()).with_client_secret(secret);
        manager.configure_client(client)?;
    }
    Ok(Some(manager))
}

fn client_secret(server: &ServerAddress) -> Result<Option<String>, AuthError> {
    let name = server.config.client_secret_env.as_ref();
    let secret = name.map(|name| secret_in(name, "client_secret_env")).transpose();
    secret.map_err(AuthError::AuthorizationFailed)
}

async fn manager(url: Url, store: TokenFile) -> Result<AuthorizationManager, AuthError> {
    let mut manager = AuthorizationManager::new(url).await?;
    manager.set_credential_store(store);
    Ok(manager)
}

/// The path and query that the browser comes back with. It also opens connections that stay idle.
async fn callback(listener: &TcpListener) -> io::Result<String> {
    let mut visits = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(visits.spawn(answer(accepted?.0))),
            Some(visit) = visits.join_next() => if let Ok(Some(target)) = visit {
                return Ok(target);
            },
        }
    }
}

async fn answer(mut stream: TcpStream) -> Option<String> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let target = request.split(' ').nth(1).filter(|target| target.starts_with(CALLBACK))?;
    let _ = stream.write_all(PAGE.as_bytes()).await;
    Some(target.to_owned())
}

/// Named by the server's URL, so that a token never goes to another server of the same name.
struct TokenFile {
    path: PathBuf,
    secrets: LaterSecrets,
}

impl TokenFile {
    fn of(server: &ServerAddress, url: &Url) -> Option<Self> {
        let name = format!("{}.json", Digest::of(url.as_str()));
        let path = server.home.as_ref()?.join(LOGINS).join(name);
        Some(Self { path, secrets: server.later_secrets.clone() })
    }

    fn write(&self, credentials: &StoredCredentials) -> io::Result<()> {
        let login = serde_json::to_vec(credentials)?;
        self.secrets.add(tokens_in(&login));
        let folder = self.path.parent().unwrap_or(Path::new("."));
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // Only its owner can read a temporary file.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&login)?;
        file.persist(&self.path).map(drop).map_err(io::Error::from)
    }
}

fn store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        match tokio::fs::read(&self.path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => {
                let login = read.map_err(store_error)?;
                // Another process may have refreshed them.
                self.secrets.add(tokens_in(&login));
                // A damaged file is no login, and the next login replaces it.
                Ok(serde_json::from_slice(&login).ok())
            }
        }
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(&credentials).map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        tokio::fs::remove_file(&self.path).await.map_err(store_error)
    }

    /// A refresh token may work only once, so two processes must not spend it at the same time.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let lock = File::create(self.path.with_extension("lock")).map_err(store_error)?;
        let locked =
            spawn_blocking(move || lock.lock().map(|()| lock)).await.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(locked.map_err(store_error)?)))
    }
}
