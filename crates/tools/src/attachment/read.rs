//! The tool that reads an [`Attachment`].

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::{Files, Workspace};
use taskloom_formats::{
    documents::{DocumentReader, Drawing, Format, Source, undecoded_bytes},
    images::PixelLimit,
};
use taskloom_protocol::{Digest, Doubt, Effect, ToolSpec, text::estimate_tokens};
use taskloom_tool::{Group, Output, Reach, Tool, ToolContext, ToolError, typed};

use super::{AttachedPage, Attachment, lengths::MeasureDocuments, list::ListDocuments};
use crate::{
    builtin::{binary_names, time_for_ocr},
    members,
};

/// The journal keeps all that is attached.
const MAX_TEXT_MB: usize = 10;
const MAX_DRAWN_PAGES: usize = 200;

pub(crate) fn group(files: &Arc<Files>, documents: &Arc<DocumentReader>) -> Group {
    let attach = Attach { files: Arc::clone(files), documents: Arc::clone(documents) };
    let measure = MeasureDocuments { files: Arc::clone(files), documents: Arc::clone(documents) };
    let group = Group::new("read", "").reach(Reach::Files);
    group.tool(attach).tool(ListDocuments(Arc::clone(files))).tool(measure)
}

struct Attach {
    files: Arc<Files>,
    documents: Arc<DocumentReader>,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    path: String,
}

#[async_trait]
impl Tool for Attach {
    fn spec(&self) -> ToolSpec {
        let parameters = typed::parameters::<Arguments>();
        ToolSpec::new(Attachment::TOOL, "Read a whole file", parameters, Effect::Read)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let Arguments { path } = typed::parse(&arguments)?;
        let (reader, tokens) = (Arc::clone(&self.documents), context.call.result_tokens);
        let work = move |workspace: &mut Workspace| read(workspace, &reader, &path, tokens);
        let (attachment, doubts) = context.in_folder(&self.files, work).await?;
        let data = serde_json::to_value(&attachment)?;
        // A rerun compares the text, so it must change whenever the content does.
        let text = format!("Attached `{}` ({}).", attachment.path, Digest::of(data.to_string()));
        Ok(Output { data: Some(data), images: attachment.images, doubts, ..text.into() })
    }
}

fn read(
    workspace: &mut Workspace,
    reader: &DocumentReader,
    path: &str,
    result_tokens: Option<u64>,
) -> Result<(Attachment, Vec<Doubt>), ToolError> {
    workspace.trace.result_tokens = result_tokens;
    let (name, bytes) = members::read(workspace, path)?;
    let refuse = |reason: String| format!("cannot attach `{name}`: {reason}.");
    if bytes.is_empty() && binary_names::objection(&name).is_some() {
        return Err(refuse("it has no bytes, as after a failed download".into()).into());
    }
    let source = Source::of_file(&name, &bytes);
    let document = reader.read(source).map_err(refuse)?;
    let numbers = 1..=document.pages.len();
    if document.text_bytes() > MAX_TEXT_MB * 1_000_000 {
        return Err(refuse(format!("it has more than {MAX_TEXT_MB} MB of text")).into());
    }
    let pictured = Vec::from_iter(numbers.clone().filter(|&it| document.needs_drawing(it)));
    // A long scan that came with its text is still read, by that text alone.
    let goes_by_text = |number: usize| {
        pictured.len() > MAX_DRAWN_PAGES && document.pages[number - 1].is_told_by_text()
    };
    let drawn = Vec::from_iter(pictured.iter().copied().filter(|&number| !goes_by_text(number)));
    if drawn.len() > MAX_DRAWN_PAGES {
        return Err(refuse(format!("it has more than {MAX_DRAWN_PAGES} scanned pages")).into());
    }

    let document = reader.recognize(source, &document, time_for_ocr(workspace));
    let limit = PixelLimit::for_result(result_tokens);
    let mut attachment = Attachment { path: name.clone(), pages: Vec::new(), images: Vec::new() };
    let mut doubts = Vec::from_iter(document.malformed.then(|| undecoded_bytes(&name)));
    for (number, page) in numbers.zip(&document.pages) {
        workspace.go_on()?;
        let notice = document.notice(number);
        let lines = notice.as_deref().into_iter().chain(page.text.lines());
        let mut text: String = lines.flat_map(|line| [line, "\n"]).collect();
        let words = Some(notice.map_or(0, |line| line.len() + 1)..text.len());
        doubts.extend(document.loss(&name, number));
        let mut image = None;
        if drawn.contains(&number) {
            let drawing = reader.draw(source, &document, number, limit);
            text.extend([&drawing.caption(), "\n"]);
            match drawing {
                Drawing::Image(drawn) => {
                    image = Some(attachment.images.len());
                    attachment.images.push(drawn);
                }
                Drawing::Failed(reason) if document.pages.len() == 1 && page.text.is_empty() => {
                    return Err(refuse(reason).into());
                }
                Drawing::Failed(reason) => doubts.extend(document.undrawn(&name, number, &reason)),
                Drawing::Blank => {}
            }
        }
        if document.malformed {
            text += "[\u{fffd} stands for bytes that could not be decoded.]\n";
        } else if text.trim().is_empty() {
            text = "[The file is empty.]\n".into();
        }
        let number = document.cited_page(number);
        attachment.pages.push(AttachedPage { number, text, words, image });
    }

    let fits = |tokens| estimate_tokens(&document.pages[0].text) <= tokens;
    if document.format == Format::Text
        && !members::is_member(workspace, &name)
        && result_tokens.is_none_or(fits)
    {
        workspace.note_shown(0..usize::MAX, true);
    }
    Ok((attachment, doubts))
}
