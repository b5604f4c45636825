//! The operations on the working folder's files. No file is ever held in memory.

use std::{
    io::{self, SeekFrom},
    mem,
    time::Duration,
};

use aide::{
    OperationInput, OperationOutput,
    generate::GenContext,
    openapi::{self, MediaType, Operation, ReferenceOr, RequestBody},
};
use axum::{
    Json,
    body::{Body, BodyDataStream, HttpBody},
    extract::{Extension, FromRequest, Path, Request, rejection::PathRejection},
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::{IntoResponse, NoContent, Response},
};
use futures::{TryStreamExt, future::ready};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{
    fs::File,
    io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt},
};
use tokio_util::io::ReaderStream;

use super::{
    Problem,
    handlers::{JsonResult, Scope},
};
use crate::supervisor::Quota;

const BYTES: &str = "application/octet-stream";
/// How long the rest of a refused upload is read.
const LINGERING: Duration = Duration::from_secs(30);
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Deserialize, JsonSchema)]
pub(super) struct FilePath {
    /// The file's path in the working folder. A `/` in it may be escaped or not.
    #[schemars(length(min = 1))]
    path: String,
}

type Named = Result<Path<FilePath>, PathRejection>;

/// A file of the working folder.
#[derive(Serialize, JsonSchema)]
pub(super) struct FolderFile {
    /// Its path in the folder.
    path: String,
    /// Its size.
    bytes: u64,
}

pub(super) async fn list(Extension(supervisor): Scope) -> JsonResult<Vec<FolderFile>> {
    let files = supervisor.files()?.list().await?;
    Ok(Json(files.into_iter().map(|(path, bytes)| FolderFile { path, bytes }).collect()))
}

pub(super) async fn download(
    Extension(supervisor): Scope,
    named: Named,
) -> Result<Download, Problem> {
    let file = File::from_std(supervisor.files()?.open(&path_of(named)?).await?);
    Ok(Download { bytes: file.metadata().await?.len(), file })
}

pub(super) async fn upload(
    Extension(supervisor): Scope,
    named: Named,
    upload: Upload,
) -> JsonResult<FolderFile> {
    let (files, path) = (supervisor.files()?, path_of(named)?);
    files.check_writable(&path).await?;
    // It has no name, so nothing is left of an upload that breaks off.
    let mut spool = File::from_std(tempfile::tempfile()?);
    let bytes = upload.write_to(&mut spool, files.max_file_bytes()).await?;
    let mut _turn = None;
    if let Some(Quota { folder_bytes: limit, upload_turn, .. }) = supervisor.quota() {
        _turn = Some(upload_turn.lock().await);
        if files.bytes_beside(&path).await? + bytes > *limit {
            let cause = format!("the folder would be over its limit of {} MB", limit / 1_000_000);
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
        }
    }
    spool.seek(SeekFrom::Start(0)).await?;
    files.put(&path, spool.into_std().await).await?;
    Ok(Json(FolderFile { path, bytes }))
}

pub(super) async fn delete(
    Extension(supervisor): Scope,
    named: Named,
) -> Result<NoContent, Problem> {
    supervisor.files()?.delete(&path_of(named)?).await?;
    Ok(NoContent)
}

fn path_of(named: Named) -> Result<String, Problem> {
    Ok(named.map_err(Problem::malformed)?.0.path)
}

/// A body of raw bytes, which has not been read yet.
pub(super) struct Upload(BodyDataStream);

impl Upload {
    async fn write_to(mut self, file: &mut File, limit: u64) -> Result<u64, Problem> {
        let within_limit = |bytes: u64| match bytes <= limit {
            true => Ok(()),
            false => Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the file is over the limit of {} MB", limit / 1_000_000),
            )),
        };
        within_limit(HttpBody::size_hint(&self.0).lower())?;
        let (chunks, mut bytes) = (&mut self.0, 0);
        while let Some(chunk) = chunks.try_next().await.map_err(Problem::malformed)? {
            bytes += chunk.len() as u64;
            within_limit(bytes)?;
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        Ok(bytes)
    }
}

/// Most clients read no answer until they have sent all, and would only see the connection break.
impl Drop for Upload {
    fn drop(&mut self) {
        let rest = mem::replace(&mut self.0, Body::empty().into_data_stream());
        tokio::spawn(tokio::time::timeout(LINGERING, rest.try_for_each(|_| ready(Ok(())))));
    }
}

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Ok(Self(request.into_body().into_data_stream()))
    }
}

impl OperationInput for Upload {
    fn operation_input(_: &mut GenContext, operation: &mut Operation) {
        let content = [(BYTES.into(), MediaType::default())].into();
        let body = RequestBody { content, ..RequestBody::default() };
        operation.request_body = Some(ReferenceOr::Item(body));
    }
}

/// A file's bytes, which a browser is never to show as a page.
pub(super) struct Download {
    file: File,
    bytes: u64,
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        let headers = [
            (CONTENT_TYPE, BYTES),
            (CONTENT_DISPOSITION, "attachment"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        let chunks = ReaderStream::with_capacity(self.file.take(self.bytes), CHUNK_BYTES);
        (headers, [(CONTENT_LENGTH, self.bytes)], Body::from_stream(chunks)).into_response()
    }
}

impl OperationOutput for Download {
    type Inner = Self;

    fn operation_response(_: &mut GenContext, _: &mut Operation) -> Option<openapi::Response> {
        Some(openapi::Response {
            description: "The file's bytes.".into(),
            content: [(BYTES.into(), MediaType::default())].into(),
            ..openapi::Response::default()
        })
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the disk cannot be used: {error}"))
    }
}
