//! One bounded GET, with no cookie or credential, to an address that the rule allows.

use std::{error::Error, io::Read, sync::Arc};

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::{
    Certificate, Client, ClientBuilder, Proxy, Response, StatusCode,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION},
    redirect::Policy,
};
use taskloom_tool::ToolError;
use url::Url;

use super::{WebConfig, address::AddressRule};
use crate::is_loopback;

const MAX_REDIRECTS: usize = 10;
const GZIP: &[u8] = b"\x1f\x8b";

pub(super) struct WebClient {
    http: Client,
    config: Arc<WebConfig>,
}

/// A response, read up to `max_bytes`.
pub(super) struct Download {
    /// Where the redirects led.
    pub url: Url,
    pub status: StatusCode,
    /// In lower case, as is the next.
    pub content_type: String,
    content_encoding: String,
    pub body: Vec<u8>,
    pub is_whole: bool,
}

impl WebClient {
    pub fn new(config: &Arc<WebConfig>) -> Result<Self, ToolError> {
        let builder = match &config.proxy {
            // Only the proxy is connected to, and it may well be private.
            Some(proxy) => builder(config)?.proxy(proxy_at(proxy)?),
            None => builder(config)?.dns_resolver(AddressRule(Arc::clone(config))),
        };
        Ok(Self { http: builder.build().map_err(root_cause)?, config: Arc::clone(config) })
    }

    pub async fn get(&self, mut url: Url) -> Result<Download, ToolError> {
        let rule = AddressRule(Arc::clone(&self.config));
        for _ in 0..=MAX_REDIRECTS {
            rule.check_url(&url)?;
            if self.config.proxy.is_some() {
                rule.check_name(&url).await?;
            }
            let request = self.http.get(url.clone()).header(ACCEPT_ENCODING, "gzip");
            let response = request.send().await.map_err(root_cause)?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(location) => url = url.join(&String::from_utf8_lossy(location.as_bytes()))?,
                None => return Ok(self.download(response).await?),
            }
        }
        Err("the fetch failed: too many redirects".into())
    }

    async fn download(&self, mut response: Response) -> Result<Download, String> {
        let header = |name: HeaderName| {
            let value = response.headers().get(name).and_then(|value| value.to_str().ok());
            value.unwrap_or_default().to_ascii_lowercase()
        };
        let mut download = Download {
            url: response.url().clone(),
            status: response.status(),
            content_type: header(CONTENT_TYPE),
            content_encoding: header(CONTENT_ENCODING),
            body: Vec::new(),
            is_whole: true,
        };
        while download.is_whole
            && let Some(chunk) = response.chunk().await.map_err(root_cause)?
        {
            download.body.extend_from_slice(&chunk);
            download.cut_to(self.config.max_bytes);
        }
        Ok(download)
    }
}

impl Download {
    /// Decompresses the body, to at most `max_bytes`. This is not left to reqwest, which would then
    /// ask every model server for gzip too, and would not unpack a `.gz` file.
    pub fn decompress(&mut self, max_bytes: usize) -> Result<(), String> {
        let packed = self.body.as_slice();
        let decoder: Box<dyn Read> = match self.content_encoding.as_str() {
            _ if packed.starts_with(GZIP) => Box::new(MultiGzDecoder::new(packed)),
            "deflate" => Box::new(ZlibDecoder::new(packed)),
            name @ ("br" | "zstd" | "compress") => {
                return Err(format!("it is compressed with {name}, which was not asked for"));
            }
            _ => return Ok(()),
        };
        let mut body = Vec::new();
        let outcome = decoder.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut body);
        if let Err(error) = outcome
            && self.is_whole
        {
            return Err(format!("its compression is damaged ({error})"));
        }
        self.body = body;
        self.cut_to(max_bytes);
        Ok(())
    }

    fn cut_to(&mut self, max_bytes: usize) {
        self.is_whole &= self.body.len() <= max_bytes;
        self.body.truncate(max_bytes);
    }
}

/// A client for a service that the user chose, and whose address may therefore be private.
pub(super) fn for_service(config: &WebConfig, url: &Url) -> Result<Client, ToolError> {
    let builder = match config.proxy.as_ref().filter(|_| !is_loopback(url)) {
        Some(proxy) => builder(config)?.proxy(proxy_at(proxy)?),
        None => builder(config)?,
    };
    Ok(builder.build().map_err(root_cause)?)
}

fn builder(config: &WebConfig) -> Result<ClientBuilder, String> {
    let builder = Client::builder()
        .user_agent(concat!("taskloom/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .redirect(Policy::none());
    let Some(path) = &config.ca_file else { return Ok(builder) };
    let unusable = |cause: &dyn Error| format!("`web.ca_file` ({}): {cause}", path.display());
    let pem = std::fs::read(path).map_err(|error| unusable(&error))?;
    let certificates = Certificate::from_pem_bundle(&pem).map_err(|error| unusable(&error))?;
    Ok(builder.tls_certs_merge(certificates))
}

/// The URL can hold a password, so no error repeats it.
fn proxy_at(url: &str) -> Result<Proxy, String> {
    Proxy::all(url).map_err(|_| "the config's `web.proxy` is not a URL".into())
}

/// reqwest's own message is only "error sending request".
pub(super) fn root_cause(error: reqwest::Error) -> String {
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    let advice = match cause.to_string().contains("invalid peer certificate") {
        true => ". To trust a private authority, the user can set `web.ca_file`",
        false => "",
    };
    format!("the fetch failed: {cause}{advice}")
}
