//! An MCP result as text, images and data. What a model cannot read is named, and never pasted in as
//! base64.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::{Captures, Regex};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;
use taskloom_tool::{Output, ToolContext};

/// A longer run of base64 is no token or cursor that the model may need.
const LONGEST_CODE: usize = 1000;
/// Of base64 that is broken into lines.
const SHORTEST_LINE: usize = 60;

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
    let text = parts.join("\n");
    match (result.is_error, if context.call.is_piped { text } else { without_binary(&text) }) {
        (Some(true), text) if text.is_empty() => Err("the tool failed, and did not say why".into()),
        (Some(true), text) => Err(text),
        (_, text) => Ok(Output { data, ..text.into() }),
    }
}

/// `text` with a label for each long run of base64, which is of no use to a model.
fn without_binary(text: &str) -> String {
    // MIME breaks the run into lines, and JSON escapes those breaks.
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(?:[\w+/-]{60,}(?:\r?\n|(?:\\r)?\\n)?)+[\w+/-]*={0,2}")
            .expect("the pattern is valid")
    });
    let label = |run: &Captures<'_>| match run[0].len() > LONGEST_CODE && is_encoded_binary(&run[0])
    {
        true => binary("binary data", &run[0]),
        false => run[0].to_owned(),
    };
    RUN.replace_all(text, label).into_owned()
}

/// Encoded text is left for the model to make of it what it can, and so are paths and hashes.
fn is_encoded_binary(run: &str) -> bool {
    let start = run[..SHORTEST_LINE].replace('-', "+").replace('_', "/");
    let is_binary = |bytes: Vec<u8>| {
        bytes.contains(&0) || str::from_utf8(&bytes).is_err_and(|it| it.error_len().is_some())
    };
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    capitals > run.len() / 4
        && run.contains(char::is_lowercase)
        && BASE64_STANDARD.decode(start).is_ok_and(is_binary)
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
    fn binary_data_is_named_however_it_is_wrapped_and_other_long_runs_stay() {
        let bytes = Vec::from_iter((0..3000_u32).map(|n| (n * n % 251) as u8));
        let encoded = BASE64_STANDARD.encode(bytes);
        let lines = Vec::from_iter(encoded.as_bytes().chunks(76).map(String::from_utf8_lossy));
        for text in [
            json!({"image": {"data": encoded}}).to_string(),
            json!({"image": lines.join("\r\n")}).to_string(),
            format!("An image: data:image/png;base64,{}", encoded.replace('/', "_")),
            format!("An image:\n{}", lines.join("\n")),
        ] {
            let shown = without_binary(&text);
            assert!(shown.len() < 100 && shown.contains("image"), "{shown}");
        }
        let path = "src/main/java/com/example/billing/invoices/reports/MonthlyTotals\n";
        for text in ["ACGT".repeat(500), "0123456789abcdef".repeat(100), path.repeat(30)] {
            assert_eq!(without_binary(&text), text);
        }
    }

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
