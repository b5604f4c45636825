//! One model's config with its defaults filled in: all that shapes a request, besides its content.

use serde_json::{Map, Value, json};
use taskloom_protocol::Digest;

use crate::{
    Api, ModelConfig, ModelProfile, Temperature, ToolProtocol, address::Address, dialect::Dialect,
};

/// The name for a server that has one model, and ignores it.
pub(crate) const DEFAULT_NAME: &str = "default";
const DEFAULT_WINDOW: u64 = 128_000;

pub(crate) struct Settings {
    pub profile: ModelProfile,
    api: Api,
    pub dialect: &'static dyn Dialect,
    pub protocol: ToolProtocol,
    pub temperature: Option<f64>,
    pub extra_body: Map<String, Value>,
    pub stream: bool,
    pub null_content: bool,
    /// Marks the state of this model's turns, which no other model is shown.
    pub tag: String,
}

impl Settings {
    pub fn new(config: &ModelConfig, address: &Address, dialect: &'static dyn Dialect) -> Self {
        let name = config.name.as_deref().map(str::trim).filter(|name| !name.is_empty());
        let name = name.unwrap_or(DEFAULT_NAME);
        let mut settings = Self {
            profile: ModelProfile {
                images: config.images.unwrap_or(true),
                max_output_tokens: config.max_output_tokens,
                price: config.price,
                needs_fixed_tools: config.api == Some(Api::Anthropic) || name.contains("claude"),
                ..ModelProfile::new(name, config.context_window.unwrap_or(DEFAULT_WINDOW))
            },
            api: config.api.unwrap_or_default(),
            protocol: config.tool_protocol.unwrap_or_default(),
            dialect,
            temperature: config
                .temperature
                .map_or(dialect.default_temperature(), Temperature::fixed),
            extra_body: config.extra_body.clone().unwrap_or_default(),
            stream: config.stream.unwrap_or(true),
            null_content: config.null_content.unwrap_or(true),
            tag: format!("{name}@{:.8}", Digest::of(&address.public)),
        };
        settings.profile.fingerprint = Some(settings.fingerprint(address));
        settings
    }

    /// Journals store this, so equal settings must give an equal digest in every later version. A
    /// new setting joins it only when it is not at its default.
    fn fingerprint(&self, address: &Address) -> String {
        let settings = json!({
            "endpoint": address.public_with_query(),
            "name": self.profile.name,
            "api": self.api,
            "tool_protocol": self.protocol,
            "images": self.profile.images,
            "temperature": self.temperature,
            "max_output_tokens": self.profile.max_output_tokens,
            "extra_body": self.extra_body,
        });
        Digest::of_json(settings).to_string()
    }
}
