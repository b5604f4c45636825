//! `load_skill`: a skill's instructions, or one of its other files.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use ignore::WalkBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::{Files, Folder};
use taskloom_formats::documents::{DocumentReader, Excerpt, Selection, Source};
use taskloom_protocol::{Effect, ToolSpec};
use taskloom_tool::{Output, Tool, ToolContext, ToolError, typed};
use tokio::task::spawn_blocking;

use super::manifest::Manifest;

const LISTED_FILES: usize = 100;

pub(super) struct Skill {
    pub description: String,
    /// Without links.
    pub folder: PathBuf,
    /// The folder as a command in the working folder names it.
    pub location: PathBuf,
}

#[derive(Clone)]
pub(super) struct LoadSkill {
    pub skills: Arc<BTreeMap<String, Skill>>,
    pub files: Arc<Files>,
    pub documents: Arc<DocumentReader>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
    file: Option<String>,
    offset: Option<usize>,
}

#[async_trait]
impl Tool for LoadSkill {
    fn spec(&self) -> ToolSpec {
        let description =
            "Get a skill's instructions, or with file one of the files that they name.";
        ToolSpec::new("load_skill", description, typed::parameters::<Arguments>(), Effect::Read)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let arguments = typed::parse(&arguments)?;
        let this = self.clone();
        let result_tokens = context.call.result_tokens;
        let Excerpt { text, images, doubts, .. } =
            spawn_blocking(move || this.load(&arguments, result_tokens)).await??;
        // Its paths are not the working folder's, so they would mislead as evidence.
        Ok(Output { text, data: None, images, passages: Vec::new(), doubts })
    }
}

impl LoadSkill {
    fn load(&self, arguments: &Arguments, result_tokens: Option<u64>) -> Result<Excerpt, String> {
        let Arguments { name, file, offset } = arguments;
        let skill = self.skills.get(name).ok_or_else(|| {
            let known = Vec::from_iter(self.skills.keys().map(String::as_str)).join(", ");
            format!("there is no skill `{name}`. The skills are: {known}.")
        })?;
        let Some(path) = file.as_deref().filter(|path| !path.is_empty()) else {
            let text = Manifest::read(&skill.folder)?.body + &self.footer(skill);
            return Ok(Excerpt { text, ..Excerpt::default() });
        };
        let missing = || format!("the skill has no file `{path}`.{}", self.footer(skill));
        let folder = Folder::open(&skill.folder)?;
        let file =
            folder.locate(path).filter(|file| self.may_read(skill, file)).ok_or_else(missing)?;
        let cannot_read = |reason: String| format!("cannot read `{path}`: {reason}.");
        let bytes = folder.read(&file, self.files.config.max_file_mb.saturating_mul(1_000_000));
        let bytes = bytes.map_err(|error| cannot_read(error.to_string()))?.ok_or_else(missing)?;
        let source = Source::of_file(&file, &bytes).as_markup();
        let selection = Selection {
            pages: None,
            offset: *offset,
            limit: None,
            as_images: false,
            result_tokens,
        };
        let reader = &self.documents;
        let document = reader.read(source).map_err(cannot_read)?;
        reader.excerpt(source, &document, &selection).map_err(cannot_read)
    }

    fn may_read(&self, skill: &Skill, file: &str) -> bool {
        !self.files.off_limits.covers(&skill.folder.join(file))
    }

    fn footer(&self, skill: &Skill) -> String {
        let walk =
            WalkBuilder::new(&skill.folder).parents(false).sort_by_file_name(Ord::cmp).build();
        let files = walk.flatten().filter(|entry| entry.path().is_file()).filter_map(|entry| {
            Some(entry.path().strip_prefix(&skill.folder).ok()?.to_str()?.to_owned())
        });
        let others =
            files.filter(|it| !it.eq_ignore_ascii_case("SKILL.md") && self.may_read(skill, it));
        match Vec::from_iter(others.take(LISTED_FILES)).join(", ") {
            others if others.is_empty() => others,
            others => format!(
                "\n\n[Its files, which a command finds in {}: {others}]",
                skill.location.display()
            ),
        }
    }
}
