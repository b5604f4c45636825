//! What a stored run adds to today's config: which file it was given, and its endpoint and model.
//! Keys, tools and permissions never come from a run.

use taskloom_model::ModelConfig;

use super::{Config, Environment, File, Source};
use crate::Error;

impl Config {
    /// A copy that is safe to store.
    pub(crate) fn without_secrets(&self) -> Self {
        let mut copy = self.clone();
        copy.file = self.file.without_secrets();
        let Environment { model, last_resort, .. } = &mut copy.environment;
        for layer in [model, last_resort, &mut copy.overrides] {
            *layer = layer.without_secrets();
        }
        copy
    }

    /// The config for going on with a run that stored `remembered`. Files are read anew.
    pub(crate) fn continuing(&self, remembered: &Self) -> Result<Self, Error> {
        let today = self.read_again()?;
        let with_file = today.clone().with_file_for(remembered)?;
        let mut config = with_file.clone().with_gaps_filled(remembered);
        let model = config.default_model();
        let is_named_by = |todays: &Self| {
            let named = todays.default_model();
            named.base_url.is_some() && !named.points_away_from(&model)
        };
        if !is_named_by(&today) {
            config.environment.offers_key = false;
            config.overrides.api_key = None;
        }
        config.withholds_keys = config.file.model.base_url.is_none() && !is_named_by(&with_file);
        Ok(config)
    }

    /// The config for replaying a run, which contacts nobody: as it was stored, unless the caller
    /// gave a file.
    pub(crate) fn replaying(&self, remembered: &Self) -> Self {
        let file = if self.source == Source::Caller { &self.file } else { &remembered.file };
        Self { file: file.clone(), ..self.clone() }.with_gaps_filled(remembered)
    }

    /// This config with its file as that is now.
    pub(crate) fn read_again(&self) -> Result<Self, Error> {
        let Self { path, mut file, source, version, .. } = match (self.source, &self.path) {
            // A pipe can be read only once.
            (_, Some(path)) if path.exists() && !path.is_file() => return Ok(self.clone()),
            (Source::ConfigFolder | Source::Variable, _) => Self::discover()?,
            (_, Some(path)) => Self::load(path)?,
            (_, None) => return Ok(self.clone()),
        };
        file.store.clone_from(&self.file.store);
        Ok(Self { path, file, source, version, ..self.clone() })
    }

    /// A run keeps to its file unless today's was named at least as expressly. Where both have a
    /// say, what either denies is denied.
    fn with_file_for(mut self, remembered: &Self) -> Result<Self, Error> {
        let has_file = self.path.is_some() || self.source == Source::Caller;
        if has_file && self.source >= remembered.source {
            return Ok(self);
        }
        let mut denied = self.file.tools.files.deny.clone();
        let its_file = remembered.path.as_ref().filter(|path| path.is_file());
        let its_file = its_file.map(Self::load).transpose()?.map(|config| config.file);
        if let Some(file) = its_file.as_ref().filter(|_| self.source == Source::Variable)
            && let Some(variable) = self.file.key_sent_elsewhere_by(file)
        {
            return Err(Error::invalid(format!(
                "TASKLOOM_CONFIG and the run's own config give the key in {variable} to different \
                 servers. Say with --config which of the two is to be used"
            )));
        }
        let store = self.file.store.take();
        match its_file {
            Some(file) => self.file = file,
            None => {
                denied.extend_from_slice(&remembered.file.tools.files.deny);
                if !has_file {
                    self.file = remembered.file.without_grants();
                }
            }
        }
        let deny = &mut self.file.tools.files.deny;
        for glob in denied {
            if !deny.contains(&glob) {
                deny.push(glob);
            }
        }
        self.file.store = store;
        if remembered.path.is_some() {
            (self.path, self.source) = (remembered.path.clone(), remembered.source);
        }
        Ok(self)
    }

    fn with_gaps_filled(mut self, remembered: &Self) -> Self {
        let fill = |today: &mut ModelConfig, then: &ModelConfig| {
            today.base_url = today.base_url.take().or(then.base_url.clone());
            today.name = today.name.take().or(then.name.clone());
        };
        let mut variables = remembered.environment.model.clone();
        // It would claim the key that was given along with today's flag.
        variables.base_url.take_if(|_| self.overrides.base_url.is_some());
        fill(&mut self.environment.model, &variables);
        fill(&mut self.environment.last_resort, &remembered.environment.last_resort);
        fill(&mut self.overrides, &remembered.overrides);
        self
    }
}

impl File {
    /// A variable whose key `other` would send to a server that this file does not give it to.
    fn key_sent_elsewhere_by(&self, other: &Self) -> Option<String> {
        let keyed = |file: &Self| {
            let layers = file.roles.values().chain(file.agents.values().map(|agent| &agent.model));
            let models = layers.map(|layer| file.model.overlay(layer)).chain([file.model.clone()]);
            let with_fallbacks = models.flat_map(|model| {
                let fallbacks = model.fallbacks.iter().flatten().map(|it| model.overlay(it));
                Vec::from_iter(fallbacks.chain([model.clone()]))
            });
            Vec::from_iter(with_fallbacks.filter(|model| model.api_key_env.is_some()))
        };
        let ours = keyed(self);
        let is_misdirected = |theirs: &ModelConfig| {
            let mut holders =
                ours.iter().filter(|it| it.api_key_env == theirs.api_key_env).peekable();
            holders.peek().is_some() && holders.all(|it| it.points_away_from(theirs))
        };
        keyed(other).into_iter().find(is_misdirected)?.api_key_env
    }

    /// What still serves of a file that has gone: its limits, and its models without keys.
    fn without_grants(&self) -> Self {
        let Self { model, roles, agents, limits, .. } = self.clone();
        let mut file = Self { model, roles, agents, limits, ..Self::default() };
        let of_agents = file.agents.values_mut().map(|agent| &mut agent.model);
        for model in file.roles.values_mut().chain(of_agents).chain([&mut file.model]) {
            *model = model.without_keys();
            model.fallbacks = None;
        }
        file.tools.shell.toolchain = self.tools.shell.toolchain;
        file
    }
}
