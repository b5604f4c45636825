//! An endpoint's URL and credentials, checked. It is async-openai's whole configuration, so that
//! crate never reads the environment.

use std::{path::PathBuf, sync::Arc};

use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::SecretString;
use taskloom_protocol::keys::LaterSecrets;
use url::{Host, Position, Url};

use crate::{
    ModelConfig, ModelError,
    config::{invalid, variable},
    dialect::Dialect,
    http::trusting,
    key_command::ExpiringKey,
    secret::public_url,
};

/// Paths that users paste along with the base URL.
const API_PATHS: [&str; 4] = ["/chat/completions", "/responses", "/messages", "/embeddings"];

const PROVIDERS: [(&str, &str); 14] = [
    ("openai.com", "openai"),
    ("anthropic.com", "anthropic"),
    ("openai.azure.com", "azure.ai.openai"),
    ("azure.com", "azure.ai.inference"),
    ("generativelanguage.googleapis.com", "gcp.gemini"),
    ("googleapis.com", "gcp.vertex_ai"),
    ("amazonaws.com", "aws.bedrock"),
    ("deepseek.com", "deepseek"),
    ("groq.com", "groq"),
    ("mistral.ai", "mistral_ai"),
    ("perplexity.ai", "perplexity"),
    ("x.ai", "x_ai"),
    ("openrouter.ai", "openrouter"),
    ("aliyuncs.com", "dashscope"),
];

#[derive(Clone)]
pub(crate) struct Address {
    /// Up to the path, with no slash at the end.
    base: String,
    /// Empty, or `?` and the query.
    query: String,
    headers: HeaderMap,
    pub expiring_key: Option<Arc<ExpiringKey>>,
    /// Credentials that the server may echo.
    pub secrets: LaterSecrets,
    /// The key travels in `headers`, since a local server gets none. async-openai wants one still.
    unused_key: SecretString,
    /// The URL as messages show it.
    pub public: String,
    pub host: String,
    pub port: u16,
    /// Whose server it is, by OpenTelemetry's names.
    pub provider: &'static str,
    /// The TLS settings that trust `ca_file`, and that file.
    pub trust: Option<(rustls::ClientConfig, PathBuf)>,
    pub is_tls: bool,
    pub is_loopback: bool,
    /// What to do when the server refuses the key.
    pub key_advice: String,
}

impl Address {
    pub fn new(
        config: &ModelConfig,
        dialect: &'static dyn Dialect,
        secrets: &LaterSecrets,
    ) -> Result<Self, ModelError> {
        let url = parse(config.base_url.as_deref())?;
        let base = url[..Position::AfterPath].trim_end_matches('/');
        let base = API_PATHS.iter().find_map(|path| base.strip_suffix(path)).unwrap_or(base);
        let key = config.key()?;
        secrets.add(config.secrets());
        let command = config.api_key_command.clone().filter(|_| key.is_none());
        let key_advice = match (&key, &config.api_key_env) {
            _ if command.is_some() => "Check what `api_key_command` prints.".into(),
            (None, _) => {
                "No key was sent, since none is set for this server. Name its variable in `api_key_env`, \
                 or set TASKLOOM_API_KEY together with TASKLOOM_BASE_URL."
                    .into()
            }
            (_, Some(name)) => format!("Set {name} to a key that this server accepts."),
            _ => "Use a key that this server accepts.".into(),
        };
        Ok(Self {
            base: base.to_owned(),
            query: url[Position::AfterPath..Position::AfterQuery].to_owned(),
            headers: headers(config, dialect, key)?,
            expiring_key: command
                .map(|it| Arc::new(ExpiringKey::new(it, dialect, secrets.clone()))),
            secrets: secrets.clone(),
            unused_key: SecretString::default(),
            public: public_url(base),
            host: url.host_str().unwrap_or_default().to_owned(),
            port: url.port_or_known_default().unwrap_or_default(),
            provider: provider_at(url.host_str().unwrap_or_default()).unwrap_or(dialect.provider()),
            trust: config.ca_file.clone().map(trust).transpose()?,
            is_tls: url.scheme() == "https",
            is_loopback: match url.host() {
                Some(Host::Ipv4(ip)) => ip.is_loopback(),
                Some(Host::Ipv6(ip)) => ip.is_loopback(),
                host => host == Some(Host::Domain("localhost")),
            },
            key_advice,
        })
    }

    /// The URL with its API version, and no credentials.
    pub fn public_with_query(&self) -> String {
        public_url(&[&*self.base, &self.query].concat())
    }

    /// Equal for the same URL with the same credentials.
    pub fn identity(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.base.as_bytes()).update(self.query.as_bytes());
        for (name, value) in &self.headers {
            hasher.update(b"\n").update(name.as_ref()).update(b":").update(value.as_bytes());
        }
        if let Some(key) = &self.expiring_key {
            hasher.update(format!("{:?}", key.command).as_bytes());
        }
        if let Some((_, file)) = &self.trust {
            hasher.update(file.as_os_str().as_encoded_bytes());
        }
        hasher.finalize()
    }
}

impl async_openai::config::Config for Address {
    fn headers(&self) -> HeaderMap {
        let mut headers = self.expiring_key.as_ref().map(|key| key.headers()).unwrap_or_default();
        headers.extend(self.headers.clone());
        headers
    }

    fn url(&self, path: &str) -> String {
        [&self.base, path, &self.query].concat()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        &self.base
    }

    fn api_key(&self) -> &SecretString {
        &self.unused_key
    }
}

/// OpenTelemetry's name for the owner of a host.
fn provider_at(host: &str) -> Option<&'static str> {
    let is_within = |domain| {
        host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    PROVIDERS.iter().find_map(|&(domain, name)| is_within(domain).then_some(name))
}

fn parse(base_url: Option<&str>) -> Result<Url, ModelError> {
    const EXAMPLE: &str = "such as http://127.0.0.1:8080/v1";
    let Some(text) = base_url else {
        return Err(invalid(format!("No endpoint is set. Set `base_url` to one, {EXAMPLE}.")));
    };
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        let shown = public_url(text);
        invalid(format!("`base_url` is {shown:?}. It must be an http or https URL, {EXAMPLE}."))
    })
}

fn trust(file: PathBuf) -> Result<(rustls::ClientConfig, PathBuf), ModelError> {
    match trusting(&file) {
        Ok(tls) => Ok((tls, file)),
        Err(cause) => {
            Err(invalid(format!("`ca_file` {} cannot be used: {cause}.", file.display())))
        }
    }
}

fn headers(
    config: &ModelConfig,
    dialect: &dyn Dialect,
    key: Option<String>,
) -> Result<HeaderMap, ModelError> {
    let named = config.headers_env.iter().flatten();
    let named = named.map(|(name, source)| Ok((name.clone(), variable(source)?)));
    let own = dialect.headers(key).into_iter().map(|(name, value)| (name.to_owned(), value));
    let given = own.chain(config.headers.clone().unwrap_or_default()).map(Ok);
    header_map(given.chain(named).collect::<Result<Vec<_>, ModelError>>()?)
}

/// A cloud that serves another vendor's API wants its own token as a bearer.
pub(crate) fn key_headers(dialect: &dyn Dialect, key: String) -> Result<HeaderMap, ModelError> {
    let bearer = ("authorization", format!("Bearer {key}"));
    header_map(dialect.headers(Some(key)).into_iter().chain([bearer]))
}

/// Of two with one name, the later holds.
fn header_map(
    pairs: impl IntoIterator<Item = (impl AsRef<str>, String)>,
) -> Result<HeaderMap, ModelError> {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let name = name.as_ref();
        let name = HeaderName::try_from(name)
            .map_err(|_| invalid(format!("{name:?} cannot be the name of a header.")))?;
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| {
            invalid(format!("The key or value for the header `{name}` holds a control character."))
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
