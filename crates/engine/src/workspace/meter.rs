//! What a workspace has spent on models, and its limit. Both are in its database, so that they hold
//! for every worker, and outlast its runs.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use taskloom_database::{Access, Database, Fallible, Migration, Schema, Sql, Tables, values};
use taskloom_model::{
    Model, ModelError, ModelErrorKind, ModelProfile, ModelProgress, ModelReply, ModelRequest,
};
use taskloom_protocol::{Price, Usage};

use crate::Error;

static SCHEMA: Schema = Schema {
    name: "spending",
    secure_delete: false,
    migrations: &[Migration {
        sqlite: include_str!("1.sql"),
        postgres: include_str!("1.sql"),
        convert: None,
    }],
};

const UNITS_PER_USD: f64 = 1e9;

/// The most that a workspace may spend in all its life.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpendingLimit {
    /// Input and output tokens.
    #[schemars(range(max = i64::MAX))]
    pub max_tokens: Option<u64>,
    /// US dollars. Every model then needs a price.
    #[schemars(range(min = 0))]
    pub max_cost: Option<f64>,
}

/// What a workspace has spent.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Spending {
    /// Input and output tokens.
    pub tokens: u64,
    /// US dollars, for the models that have a price.
    pub cost_usd: f64,
    /// What it may spend.
    pub limit: SpendingLimit,
}

impl Spending {
    /// Why nothing more may be spent, if that is so.
    pub fn exhaustion(&self) -> Option<String> {
        self.excess(&Usage::new(1, 0))
    }

    fn excess(&self, more: &Usage) -> Option<String> {
        let SpendingLimit { max_tokens, max_cost } = self.limit;
        let tokens = max_tokens.filter(|max| self.tokens + more.total_tokens() > *max);
        let cost = max_cost.filter(|max| self.cost_usd + more.cost_usd.unwrap_or(0.0) >= *max);
        let limit = tokens.map(|it| format!("{it} tokens")).or(cost.map(|it| format!("${it}")))?;
        Some(format!(
            "the workspace's spending limit of {limit} is used up; its operator can raise it"
        ))
    }
}

/// Counts what one workspace spends.
#[derive(Clone)]
pub struct Meter(Tables);

impl Meter {
    pub(crate) fn new(database: &Database) -> Self {
        Self(Tables::new(database, &SCHEMA))
    }

    /// What has been spent so far.
    pub async fn read(&self) -> Result<Spending, Error> {
        Ok(self.0.autocommit(Access::Read, |db| spending_in(db, "")).await?)
    }

    /// Replaces the limit.
    pub async fn set_limit(&self, limit: SpendingLimit) -> Result<(), Error> {
        if limit.max_cost.is_some_and(|usd| usd < 0.0) {
            return Err(Error::invalid("`max_cost` cannot be below 0"));
        }
        let tokens = limit.max_tokens.map(|it| it.try_into().unwrap_or(i64::MAX));
        let cost = limit.max_cost.map(units);
        let set = move |db: &dyn Sql| {
            db.execute("UPDATE spending SET max_tokens = ?, max_cost = ?", values![tokens, cost])
        };
        Ok(self.0.transaction(Access::SyncedWrite, set).await.map(drop)?)
    }

    /// `model`, which counts each request and refuses those past the limit.
    pub(crate) fn around(&self, model: Arc<dyn Model>) -> Arc<dyn Model> {
        Arc::new(Metered { model, meter: self.clone() })
    }

    /// Charges for a prompt, or says why it may not be sent.
    async fn admit(&self, prompt: Usage) -> Result<Option<String>, Error> {
        let admit = move |db: &dyn Sql| {
            let spending = spending_in(db, db.dialect().pick("", "FOR UPDATE"))?;
            if spending.limit.max_cost.is_some() && prompt.cost_usd.is_none() {
                return Ok(Some("the workspace's `max_cost` needs a price for each model".into()));
            }
            let refusal = spending.excess(&prompt);
            if refusal.is_none() {
                recharge(db, &Usage::default(), &prompt)?;
            }
            Ok(refusal)
        };
        Ok(self.0.transaction(Access::Write, admit).await?)
    }
}

fn spending_in(db: &dyn Sql, locking: &str) -> Fallible<Spending> {
    let sql = format!("SELECT tokens, cost, max_tokens, max_cost FROM spending {locking}");
    let usd = |units: u64| units as f64 / UNITS_PER_USD;
    let found = db.query_one(&sql, values![], |row| {
        let optional = |column| row.optional(column, |row, column| row.number::<u64>(column));
        let limit = SpendingLimit { max_tokens: optional(2)?, max_cost: optional(3)?.map(usd) };
        Ok(Spending { tokens: row.number(0)?, cost_usd: usd(row.number(1)?), limit })
    })?;
    Ok(found.unwrap_or_default())
}

/// Puts the charge `real` in the place of `estimate`.
fn recharge(db: &dyn Sql, estimate: &Usage, real: &Usage) -> Fallible<()> {
    let tokens = |usage: &Usage| i64::from(u32::try_from(usage.total_tokens()).unwrap_or(u32::MAX));
    let cost = |usage: &Usage| units(usage.cost_usd.unwrap_or(0.0).max(0.0));
    let more = values![tokens(real) - tokens(estimate), cost(real) - cost(estimate)];
    db.execute("UPDATE spending SET tokens = tokens + ?, cost = cost + ?", more).map(drop)
}

fn units(usd: f64) -> i64 {
    (usd * UNITS_PER_USD).round() as i64
}

struct Metered {
    model: Arc<dyn Model>,
    meter: Meter,
}

#[async_trait]
impl Model for Metered {
    fn profile(&self) -> ModelProfile {
        self.model.profile()
    }

    /// The prompt is charged first, so that requests side by side see each other, and so that one
    /// which is cancelled or killed is not free.
    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        let stop = |cause: String| ModelError::new(ModelErrorKind::Endpoint, cause);
        let price = self.profile().price;
        let prompt = priced(Usage::new(taskloom_agent::prompt_tokens(&request), 0), price);
        if let Some(refusal) = self.meter.admit(prompt).await.map_err(|it| stop(it.to_string()))? {
            return Err(stop(refusal));
        }

        let wasted = Mutex::new(Usage::default());
        let progress = |progress: ModelProgress<'_>| {
            if let ModelProgress::Spent(usage) = progress {
                *wasted.lock() += priced(usage, price);
            }
            (request.progress)(progress);
        };
        let mut watched = request;
        watched.progress = &progress;
        let result = self.model.complete(watched).await;

        let mut spent = *wasted.lock();
        if let Ok(ModelReply { usage, turn, .. }) = &result {
            let estimate = || Usage::new(prompt.input_tokens, taskloom_agent::tokens_of(turn));
            spent += priced(usage.unwrap_or_else(estimate), price);
        }
        let settle = move |db: &dyn Sql| recharge(db, &prompt, &spent);
        // The reply is paid for, and is not thrown away.
        if let Err(error) = self.meter.0.transaction(Access::Write, settle).await {
            tracing::warn!("a reply was not counted towards its workspace's spending: {error}");
        }
        result
    }
}

fn priced(mut usage: Usage, price: Option<Price>) -> Usage {
    usage.cost_usd = usage.cost_usd.or(price.map(|price| price.cost(&usage)));
    usage
}
