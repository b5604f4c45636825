//! `SKILL.md`: YAML between two lines of `---`, and then the instructions.

use std::path::Path;

use serde::Deserialize;
use taskloom_folder::Folder;

const MAX_BYTES: u64 = 1_000_000;
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    pub name: Option<String>,
    /// On one line.
    pub description: String,
    /// Whether it is only for a person to call up.
    #[serde(rename = "disable-model-invocation", alias = "disable_model_invocation")]
    pub is_manual: bool,
    #[serde(skip)]
    pub body: String,
}

impl Manifest {
    pub fn read(skill: &Path) -> Result<Self, String> {
        let folder = Folder::open(skill)?;
        let is_manifest = |name: &String| name.eq_ignore_ascii_case("SKILL.md");
        let name = folder.names_at_top().find(is_manifest).ok_or("it has no SKILL.md")?;
        let name = folder.locate(&name).ok_or("its SKILL.md is a link that leads out of it")?;
        let bytes = folder.read(&name, MAX_BYTES).map_err(|error| format!("SKILL.md: {error}"))?;
        let text = taskloom_protocol::saved_text(&bytes.unwrap_or_default())
            .map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text)).map_err(|cause| format!("SKILL.md: {cause}"))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.trim_start().lines();
        let is_fence = |line: &str| line.trim_end() == "---";
        if !lines.next().is_some_and(is_fence) || !lines.clone().any(is_fence) {
            return Err("it must begin with `name` and `description` between lines of ---".into());
        }
        let fields = Vec::from_iter(lines.by_ref().take_while(|line| !is_fence(line)));
        let manifest: Self = serde_saphyr::from_str(&fields.join("\n")).or_else(|error| {
            let quoted = Vec::from_iter(fields.iter().map(|line| with_quoted_description(line)));
            let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
            serde_saphyr::from_str(&quoted.join("\n")).map_err(|_| format!("bad YAML: {cause}"))
        })?;
        let description = Vec::from_iter(manifest.description.split_whitespace()).join(" ");
        if !(1..=MAX_DESCRIPTION_CHARS).contains(&description.chars().count()) {
            return Err(format!(
                "it needs a `description` of 1 to {MAX_DESCRIPTION_CHARS} characters"
            ));
        }
        let is_name = |name: &String| {
            (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control)
        };
        if !manifest.name.iter().all(is_name) {
            return Err(format!("its `name` must be one line of 1 to {MAX_NAME_CHARS} characters"));
        }
        let body = Vec::from_iter(lines).join("\n").trim().to_owned();
        Ok(Self { description, body, ..manifest })
    }
}

/// People write "Use when: asked" with no quotes, which other clients take and YAML does not.
fn with_quoted_description(line: &str) -> String {
    match line.strip_prefix("description:").map(str::trim) {
        Some(text) if text.starts_with(char::is_alphanumeric) => {
            format!("description: {}", serde_json::Value::from(text))
        }
        _ => line.to_owned(),
    }
}
