//! What model calls cost.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What Anthropic, OpenAI and Alibaba charge for a write to their cache, against plain input.
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// The tokens and money that one or more model calls used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// How many calls are counted.
    pub model_calls: u64,
    /// Prompt tokens, the cached ones included.
    pub input_tokens: u64,
    /// Reply tokens, reasoning included.
    pub output_tokens: u64,
    /// The prompt tokens that the provider served from its cache.
    pub cached_tokens: u64,
    /// The prompt tokens that the provider wrote to its cache.
    pub cache_write_tokens: u64,
    /// The cost in US dollars, where the model has a price.
    pub cost_usd: Option<f64>,
    /// Whether any count is an estimate, because the server reported none.
    pub estimated: bool,
}

impl Usage {
    #[doc(hidden)]
    #[must_use]
    pub fn scaled(self, factor: f64) -> Self {
        let scale = |count: u64| (count as f64 * factor).round() as u64;
        Self {
            model_calls: scale(self.model_calls),
            input_tokens: scale(self.input_tokens),
            output_tokens: scale(self.output_tokens),
            cached_tokens: scale(self.cached_tokens),
            cache_write_tokens: scale(self.cache_write_tokens),
            cost_usd: self.cost_usd.map(|usd| usd * factor),
            ..self
        }
    }

    /// What has been added since it was `earlier`.
    #[doc(hidden)]
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            model_calls: self.model_calls.saturating_sub(earlier.model_calls),
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
            cached_tokens: self.cached_tokens.saturating_sub(earlier.cached_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_sub(earlier.cache_write_tokens),
            cost_usd: self.cost_usd.map(|usd| usd - earlier.cost_usd.unwrap_or_default()),
            ..self
        }
    }

    /// The usage of one call.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { model_calls: 1, input_tokens, output_tokens, ..Self::default() }
    }

    /// Input and output tokens together.
    pub fn total_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.model_calls = self.model_calls.saturating_add(other.model_calls);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.estimated |= other.estimated;
        if let Some(cost) = other.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
    }
}

/// A model's price, in US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// For prompt tokens.
    pub input: f64,
    /// For reply tokens.
    pub output: f64,
    /// For prompt tokens served from the cache; `input` when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_input: Option<f64>,
    /// For prompt tokens written to the cache; a quarter more than `input` when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

impl Price {
    /// A price with no discount for cached tokens.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, cached_input: None, cache_write: None }
    }

    /// What `usage` costs, in US dollars.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let cached = usage.cached_tokens.min(usage.input_tokens);
        let written = usage.cache_write_tokens.min(usage.input_tokens - cached);
        let per_million = (usage.input_tokens - cached - written) as f64 * self.input
            + written as f64 * self.cache_write.unwrap_or(self.input * CACHE_WRITE_FACTOR)
            + cached as f64 * self.cached_input.unwrap_or(self.input)
            + usage.output_tokens as f64 * self.output;
        per_million / 1e6
    }
}
