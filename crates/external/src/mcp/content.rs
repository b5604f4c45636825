//! An MCP result as text, images and data. What a model cannot read is named, and never pasted in as
//! base64.

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;
use taskloom_tool::{Output, ToolContext};

/// The result, as an error if the server marks it as one. Its images go through `context`.
pub(super) async fn render(
    result: CallToolResult,
    tool: &str,
    context: &ToolContext,
) -> Result<Output, String> {
    let mut parts = Vec::new();
    for block in &result.content {
        parts.push(describe(block, tool, context).await);
    }
    let data = result.structured_content;
    // Servers are asked to repeat it as text, but some give only a summary there.
    if let Some(structured) = data.as_ref().filter(|it| !is_repeated(it, &parts)) {
        parts.push(structured.to_string());
    }
    match (result.is_error, parts.join("\n")) {
        (Some(true), text) if text.is_empty() => Err("the tool failed, and did not say why".into()),
        (Some(true), text) => Err(text),
        (_, text) => Ok(Output { data, ..text.into() }),
    }
}

/// Whether `parts` hold `structured`. SDKs wrap a result that is no object in one of a single field,
/// and give a list's entries as a part each.
fn is_repeated(structured: &Value, parts: &[String]) -> bool {
    let is_said = |value: &Value| {
        parts.iter().any(|part| {
            value == part || serde_json::from_str::<Value>(part).is_ok_and(|it| it == *value)
        })
    };
    let wrapped =
        structured.as_object().filter(|fields| fields.len() == 1).and_then(|it| it.values().next());
    let entries = wrapped.and_then(Value::as_array).filter(|entries| entries.len() == parts.len());
    is_said(structured)
        || wrapped.is_some_and(is_said)
        || entries.is_some_and(|it| it.iter().all(is_said))
}

async fn describe(block: &ContentBlock, tool: &str, context: &ToolContext) -> String {
    const UNKNOWN: &str = "[content of an unknown kind, not shown]";
    match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::Image(image) => show(&format!("image from {tool}"), &image.data, context)
            .await
            .unwrap_or_else(|| binary(&image.mime_type, &image.data)),
        ContentBlock::Audio(audio) => binary(&audio.mime_type, &audio.data),
        ContentBlock::ResourceLink(link) => format!("[link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            ResourceContents::BlobResourceContents { uri, blob, .. } => {
                show(uri, blob, context).await.unwrap_or_else(|| binary(uri, blob))
            }
            _ => UNKNOWN.into(),
        },
        _ => UNKNOWN.into(),
    }
}

/// Adds an image to the result, and gives the line that says so. None if it is no image.
async fn show(name: &str, base64: &str, context: &ToolContext) -> Option<String> {
    context.add_image(name, &BASE64_STANDARD.decode(base64).ok()?).await.ok()?;
    Some(format!("[Attached as an image: {name}]"))
}

fn binary(label: &str, base64: &str) -> String {
    format!("[{label}, {} bytes, not shown]", base64.trim_end_matches('=').len() * 3 / 4)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn structured_content_is_added_only_if_the_text_lacks_it() {
        for (structured, parts, expected) in [
            (json!({"ids": [7, 9]}), &["Found 2 orders."][..], false),
            (json!({"a": 1, "b": 2}), &["{\n  \"b\": 2, \"a\": 1}"], true),
            (json!({"result": "hello"}), &["hello"], true),
            (json!({"result": [7, 9]}), &["7", "9"], true),
            (json!({"result": []}), &["None found."], false),
        ] {
            let parts = Vec::from_iter(parts.iter().map(|part| (*part).to_owned()));
            assert_eq!(is_repeated(&structured, &parts), expected, "{structured}");
        }
    }
}
