//! Each model's whole settings. A key goes only to the endpoint that it is set for.

use taskloom_model::ModelConfig;
use taskloom_protocol::Role;

use super::{Config, Environment, KEY_VARIABLE, variable::variable};

impl Config {
    pub(crate) fn model_for(&self, role: Role) -> ModelConfig {
        self.model_with(self.file.roles.get(&role))
    }

    /// The model of a specialist whose table in the file is `own`.
    pub(crate) fn model_for_specialist(&self, own: &ModelConfig) -> ModelConfig {
        self.model_with(self.file.roles.get(&Role::Executor).into_iter().chain([own]))
    }

    /// The environment's key, which is a secret also where no model gets it.
    pub(crate) fn key_of_environment() -> Option<String> {
        variable(KEY_VARIABLE)
    }

    /// The default model under tables of the file. One that names no endpoint means its keys for
    /// that of the table beneath it, and not for one that a flag or a variable puts in its place.
    fn model_with<'a>(&self, tables: impl IntoIterator<Item = &'a ModelConfig>) -> ModelConfig {
        let mut model = self.default_model();
        let mut is_moved = self.withholds_keys || model.points_away_from(&self.written_model());
        for table in tables {
            is_moved &= table.base_url.is_none();
            model = model.overlay(&if is_moved { table.without_keys() } else { table.clone() });
        }
        model
    }

    pub(super) fn default_model(&self) -> ModelConfig {
        let Environment { model: variables, offers_key, last_resort } = &self.environment;
        let above = variables.overlay(&self.overrides);
        let mut model = self.written_model().overlay(&above);
        let has_command = model.api_key_command.is_some();
        if above.base_url.is_none() && self.file.model.base_url.is_none() && !has_command {
            model.api_key_env = model.api_key_env.or(last_resort.api_key_env.clone());
        }
        if self.withholds_keys {
            return model.without_keys();
        }
        let lacks_key = !has_command && model.api_key_env.as_deref().and_then(variable).is_none();
        if lacks_key && *offers_key && !variables.points_away_from(&model) {
            model.api_key_env = Some(KEY_VARIABLE.into());
        }
        model
    }

    /// `[model]`. If it names no endpoint, it means the one that is set elsewhere.
    fn written_model(&self) -> ModelConfig {
        let mut model = self.file.model.clone();
        let elsewhere = [
            &self.environment.model.base_url,
            &self.overrides.base_url,
            &self.environment.last_resort.base_url,
        ];
        model.base_url = model.base_url.or_else(|| elsewhere.into_iter().find_map(Clone::clone));
        model
    }
}
