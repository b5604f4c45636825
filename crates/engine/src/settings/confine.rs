//! What [`RunOptions::confined`] means: neither a plan nor a run's past reaches beyond the caller's
//! own options and config.

use crate::{Error, ErrorKind, RunOptions};

impl RunOptions {
    /// The options of a run that goes on from one that had `earlier`.
    pub(crate) fn continuing(self, mut earlier: Self) -> Result<Self, Error> {
        if !self.confined {
            return Ok(self.over(earlier));
        }
        let mut own = self.checked()?;
        let namespace = |options: &Self| options.namespace.clone().unwrap_or("default".into());
        let elsewhere = if own.workdir != earlier.workdir {
            Some("works in another folder")
        } else {
            (namespace(&own) != namespace(&earlier)).then_some("uses another memory namespace")
        };
        if let Some(difference) = elsewhere {
            let message = format!(
                "the run {difference}; `taskloom resume`, `rerun` and `undo` can still act on it"
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        if let Some((tools, remembered)) = own.tools.as_mut().zip(earlier.tools.as_ref()) {
            tools.retain(|group| remembered.contains(group));
        }
        own.allow.retain(|group| earlier.allow.contains(group));
        own.memory = own.memory.filter(|on| !on).or(earlier.memory);
        earlier.allow.clear();
        earlier.concurrency = None;
        earlier.review = None;
        Ok(own.over(earlier))
    }

    /// These options, cut down to what a worker with `bounds` permits.
    pub(crate) fn within(mut self, bounds: &Self) -> Result<Self, Error> {
        let wanted = self.folder();
        let root = bounds.folder();
        let folder = wanted.canonicalize().ok().filter(|folder| folder.starts_with(&root));
        self.workdir = Some(folder.ok_or_else(|| {
            Error::invalid(format!(
                "it has no folder {} within its --workdir {}. Every worker needs the run's working \
             folder under the same path",
                wanted.display(),
                root.display()
            ))
        })?);
        self.allow.retain(|group| bounds.allow.contains(group));
        if let Some(offered) = &bounds.tools {
            let tools = self.tools.get_or_insert_with(|| offered.clone());
            tools.retain(|group| offered.contains(group));
        }
        self.memory = bounds.memory.filter(|on| !on).or(self.memory);
        self.agents_md = bounds.agents_md.filter(|on| !on).or(self.agents_md);
        self.skills = bounds.skills.filter(|on| !on).or(self.skills);
        self.max_tokens = self.max_tokens.into_iter().chain(bounds.max_tokens).min();
        self.max_cost = self.max_cost.into_iter().chain(bounds.max_cost).reduce(f64::min);
        self.timeout = self.timeout.into_iter().chain(bounds.timeout).min();
        Ok(self.confined(true))
    }
}
