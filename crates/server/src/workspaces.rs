//! The customers of a service. Each has a supervisor of its own, which only its token leads to.

use std::{collections::BTreeMap, fs::File, sync::Arc};

use dashmap::DashMap;
use futures::future::join_all;
use taskloom_engine::{
    Error, Meter, Spending, SpendingLimit, StoredWorkspace, WorkspaceId, Workspaces,
};
use taskloom_protocol::{Digest, text::excerpt};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    supervisor::{Quota, Supervisor, SupervisorError, Terms},
    token::new_token,
};

type Result<T> = std::result::Result<T, SupervisorError>;

pub(crate) struct Customers {
    workspaces: Workspaces,
    terms: Terms,
    max_folder_bytes: u64,
    by_name: DashMap<String, Customer>,
    /// How long a hash takes to find says nothing of its token.
    by_token: DashMap<Digest, Grant>,
    /// Held while the operator changes anything.
    managing: Mutex<()>,
    /// Keeps out a second service, which would not hear of a replaced token.
    _lock: File,
}

/// What a token leads to.
#[derive(Clone)]
pub(crate) struct Grant {
    pub supervisor: Arc<Supervisor>,
    /// Ends the requests under way, once the token is replaced.
    pub revoked: CancellationToken,
}

#[derive(Clone)]
struct Customer {
    id: WorkspaceId,
    /// None once its deletion has begun.
    token_hash: Option<Digest>,
    supervisor: Arc<Supervisor>,
    meter: Meter,
}

impl Customers {
    /// Opens every workspace, and takes up its unfinished runs.
    pub async fn recover(
        workspaces: Workspaces,
        terms: Terms,
        max_folder_bytes: u64,
    ) -> std::result::Result<Arc<Self>, Error> {
        let lock = workspaces.lock()?;
        let stored = workspaces.recover().await?;
        let (by_name, by_token, managing) = Default::default();
        let all =
            Self { workspaces, terms, max_folder_bytes, by_name, by_token, managing, _lock: lock };
        let recoveries = stored.into_iter().map(|StoredWorkspace { id, token_hash }| {
            let customer = all.open(id);
            all.register(customer.clone(), token_hash);
            async move {
                // One customer's damaged store must not keep the others out.
                if let Err(error) = customer.supervisor.recover().await {
                    tracing::warn!("the runs of `{}` were not resumed: {error}", customer.id.name);
                }
            }
        });
        join_all(recoveries).await;
        Ok(Arc::new(all))
    }

    pub fn with_token(&self, token: &str) -> Option<Grant> {
        self.by_token.get(&Digest::of(token)).map(|found| found.clone())
    }

    /// In order.
    pub fn names(&self) -> Vec<String> {
        self.all().into_keys().collect()
    }

    /// Makes a workspace, and gives its token.
    pub async fn create(self: Arc<Self>, name: String, limit: SpendingLimit) -> Result<String> {
        self.workspaces.check_limit(limit)?;
        to_the_end(async move {
            let _turn = self.managing.lock().await;
            let customer = self.open(self.workspaces.create(&name)?);
            if let Err(error) = customer.meter.set_limit(limit).await {
                // Listed, so that deleting it can be tried again.
                self.register(customer.clone(), None);
                self.erase(&customer).await?;
                return Err(error.into());
            }
            self.give_token(customer)
        })
        .await
    }

    pub async fn replace_token(&self, name: &str) -> Result<String> {
        let _turn = self.managing.lock().await;
        self.give_token(self.usable(name)?)
    }

    pub async fn spending(&self, name: &str) -> Result<Spending> {
        let customer = self.usable(name)?;
        Ok(customer.supervisor.unless_closed(customer.meter.read()).await??)
    }

    pub async fn set_limit(&self, name: &str, limit: SpendingLimit) -> Result<()> {
        let _turn = self.managing.lock().await;
        let customer = self.usable(name)?;
        self.workspaces.check_limit(limit)?;
        Ok(customer.meter.set_limit(limit).await?)
    }

    /// Once this has begun, the next start finishes it if need be.
    pub async fn delete(self: Arc<Self>, name: String) -> Result<()> {
        to_the_end(async move {
            let _turn = self.managing.lock().await;
            let customer = self.named(&name)?;
            self.workspaces.set_token(&customer.id, None)?;
            self.register(customer.clone(), None);
            self.erase(&customer).await
        })
        .await
    }

    /// Interrupts every customer's runs.
    pub async fn stop(&self) {
        let _turn = self.managing.lock().await;
        join_all(self.all().values().map(|customer| customer.supervisor.stop())).await;
    }

    async fn erase(&self, customer: &Customer) -> Result<()> {
        customer.supervisor.close().await;
        self.workspaces.erase(&customer.id).await?;
        self.by_name.remove(&customer.id.name);
        Ok(())
    }

    fn open(&self, id: WorkspaceId) -> Customer {
        let (engine, folder, meter) = self.workspaces.open(&id);
        let terms =
            Terms { options: self.terms.options.clone().workdir(folder), ..self.terms.clone() };
        let quota = Quota {
            meter: meter.clone(),
            folder_bytes: self.max_folder_bytes,
            upload_turn: Arc::default(),
        };
        let supervisor = Supervisor::new(engine, terms, Some(quota));
        Customer { id, token_hash: None, supervisor, meter }
    }

    fn give_token(&self, customer: Customer) -> Result<String> {
        let token = new_token().map_err(|_| SupervisorError::Panicked)?;
        let hash = Digest::of(&token);
        self.workspaces.set_token(&customer.id, Some(hash.clone()))?;
        self.register(customer, Some(hash));
        Ok(token)
    }

    /// Makes `token_hash` the only one that leads to the customer.
    fn register(&self, mut customer: Customer, token_hash: Option<Digest>) {
        let old = std::mem::replace(&mut customer.token_hash, token_hash.clone());
        if let Some((_, grant)) = old.and_then(|old| self.by_token.remove(&old)) {
            grant.revoked.cancel();
        }
        if let Some(new) = token_hash {
            let supervisor = customer.supervisor.clone();
            self.by_token.insert(new, Grant { supervisor, revoked: CancellationToken::new() });
        }
        self.by_name.insert(customer.id.name.clone(), customer);
    }

    fn all(&self) -> BTreeMap<String, Customer> {
        self.by_name.iter().map(|it| (it.key().clone(), it.value().clone())).collect()
    }

    fn named(&self, name: &str) -> Result<Customer> {
        self.by_name.get(name).map(|found| found.clone()).ok_or_else(|| unknown(name))
    }

    fn usable(&self, name: &str) -> Result<Customer> {
        Some(self.named(name)?).filter(|it| it.token_hash.is_some()).ok_or_else(|| unknown(name))
    }
}

fn unknown(name: &str) -> SupervisorError {
    SupervisorError::Unknown(format!("there is no workspace `{}`", excerpt(name, 80)))
}

/// Does `work` even if the operator goes away in mid-request.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.unwrap_or(Err(SupervisorError::Panicked))
}
