//! Mends half a character in a peer's messages before rmcp reads them, since it would drop the
//! whole message. A JavaScript server makes one whenever it cuts a string inside an emoji.

use std::{collections::HashMap, io::Cursor, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
        },
    },
};
use taskloom_protocol::json::mended;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio_util::io::StreamReader;

/// Lines of JSON from an MCP peer, with broken characters replaced.
pub fn mended_lines(
    lines: impl AsyncRead + Send + Unpin + 'static,
) -> impl AsyncRead + Send + Unpin + 'static {
    let lines = stream::try_unfold(BufReader::new(lines).split(b'\n'), |mut lines| async {
        let Some(line) = lines.next_segment().await? else { return Ok(None) };
        let line = format!("{}\n", mended(&String::from_utf8_lossy(&line)));
        std::io::Result::Ok(Some((Cursor::new(line), lines)))
    });
    StreamReader::new(lines.fuse().boxed())
}

/// An HTTP client whose event streams are mended.
#[derive(Clone)]
pub(super) struct Mending(pub reqwest::Client);

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;

impl StreamableHttpClient for Mending {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        Ok(match self.0.post_message(uri, message, session, token, headers).await? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(mended_events(events), session)
            }
            other => other,
        })
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<BoxedSseResponse> {
        self.0.get_stream(uri, session, last_event, token, headers).await.map(mended_events)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.0.delete_session(uri, session, token, headers).await
    }
}

fn mended_events(events: BoxedSseResponse) -> BoxedSseResponse {
    let events = events.map_ok(|mut event| {
        event.data = event.data.map(|json| mended(&json).into_owned());
        event
    });
    events.boxed()
}
