//! A list of tools in the forms that servers are shown, each worked out once.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde_json::{Value, value::RawValue};
use taskloom_protocol::ToolSpec;

use crate::{
    NextMove,
    dialect::Dialect,
    schema::simplify,
    text::protocol,
    tool_names::{ToolNames, wire_name},
};

const MOST_CACHED: usize = 64;

/// The toolsets that one model was lately offered.
#[derive(Default)]
pub(crate) struct Toolsets(Mutex<VecDeque<Arc<Toolset>>>);

impl Toolsets {
    pub fn get(&self, specs: &[ToolSpec]) -> Arc<Toolset> {
        let mut cached = self.0.lock();
        if let Some(toolset) = cached.iter().find(|toolset| toolset.specs == specs) {
            return Arc::clone(toolset);
        }
        let toolset = Arc::new(Toolset { specs: specs.to_vec(), ..Toolset::default() });
        cached.truncate(MOST_CACHED - 1);
        cached.push_front(Arc::clone(&toolset));
        toolset
    }
}

#[derive(Default)]
pub(crate) struct Toolset {
    specs: Vec<ToolSpec>,
    advertised: OnceLock<Vec<Advertised>>,
    prompt: OnceLock<String>,
    /// One for each [`NextMove`].
    constraints: [OnceLock<Value>; 3],
}

/// A tool as an entry of a request's `tools`.
pub(crate) struct Advertised {
    pub name: String,
    pub json: Box<RawValue>,
}

impl Toolset {
    /// A toolset belongs to one model, so `dialect` is the same on every call.
    pub fn advertised(&self, dialect: &dyn Dialect) -> &[Advertised] {
        self.advertised
            .get_or_init(|| self.specs.iter().filter_map(|s| advertise(s, dialect)).collect())
    }

    /// The text protocol's part of the system prompt.
    pub fn prompt(&self) -> &str {
        self.prompt.get_or_init(|| protocol::prompt(&self.specs))
    }

    /// The schema of a reply under the text protocol.
    pub fn constraint(&self, next: NextMove) -> &Value {
        self.constraints[next as usize].get_or_init(|| protocol::constraint(&self.specs, next))
    }

    pub fn names(&self) -> ToolNames<'_> {
        ToolNames(&self.specs)
    }
}

fn advertise(spec: &ToolSpec, dialect: &dyn Dialect) -> Option<Advertised> {
    let name = wire_name(&spec.name).into_owned();
    let tool = dialect.advertise(&name, &spec.description, simplify(&spec.parameters));
    Some(Advertised { name, json: serde_json::value::to_raw_value(&tool).ok()? })
}
