//! A task's files, put in its first request. What does not fit is read in parts beforehand.

use futures::future::try_join_all;
use serde_json::Value;
use taskloom_agent::{Agent, Brief, CallRecord, Caller, Section, Session, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{Image, ToolCall};
use taskloom_tools::{Attachment, AttachmentPart};

use super::typed_parts;

const PART_READER: &str = include_str!("prompts/part.txt");
/// Room for the tags around a part, and for what is sent back after a rejected answer.
const MARGIN: u64 = 300;
const SMALLEST_PART: u64 = 500;

/// The files that a task has attached.
#[derive(Default)]
pub(crate) struct Attachments {
    pub files: Vec<Attachment>,
    pub records: Vec<CallRecord>,
}

impl Attachments {
    /// Reads `paths`. The task fails if one cannot be read.
    pub(crate) async fn read(
        paths: &[String],
        mut caller: Caller<'_>,
        tape: &Tape,
    ) -> Result<Self, Stop> {
        let call =
            |path: &String| ToolCall::new("attach", Attachment::TOOL, Attachment::arguments(path));
        let calls: Vec<_> = paths.iter().map(call).collect();
        caller.wants_data = true;
        let mut records = caller.call(&mut tape.branch("attach"), &Vec::from_iter(&calls)).await?;
        let files = records.iter().map(|record| Attachment::from_output(&record.output));
        let files = files.collect::<Result<_, _>>().map_err(Stop::failed)?;
        records.iter_mut().for_each(|record| record.output.data = None);
        Ok(Self { files, records })
    }

    /// Adds the files to `brief`, or what their parts give if they do not fit beside it. An agent that
    /// `has_tools` keeps half of its window for their results. One with a schema is given the result
    /// of all the parts, if code can merge them.
    pub(crate) async fn add_to(
        &self,
        brief: &mut Brief,
        agent: &Agent<'_>,
        has_tools: bool,
        tape: &Tape,
    ) -> Result<Option<Value>, Stop> {
        let window = async { (agent.capacity(), agent.backend.profile().images) };
        let (capacity, takes_images): (u64, bool) = tape.aside("window").observe(window).await?;
        let add = |brief: &mut Brief, source: String, mut part: AttachmentPart| {
            if !takes_images {
                part.images.iter().for_each(|image| agent.trail.note_image(image, false));
                part.text.extend(part.images.drain(..).map(|image| image.unseen_notice() + "\n"));
            }
            brief.sections.push(Section::new(source, part.text.trim_end()));
            brief.images.extend(part.images);
        };
        let mut whole = brief.clone();
        self.files
            .iter()
            .for_each(|file| add(&mut whole, Section::file_source(&file.path), file.whole()));
        let fits = whole.tokens() + MARGIN <= capacity / if has_tools { 2 } else { 1 };
        if fits && Image::fit_one_request(&whole.images) {
            *brief = whole;
            return Ok(None);
        }

        let schema = agent.schema.cloned().map(typed_parts::for_a_part);
        let prompt = if schema.is_some() { typed_parts::READER } else { PART_READER };
        let reader = Agent { schema: schema.as_ref(), ..agent.helper(prompt) };
        let task = Brief {
            context: brief.context.clone(),
            instruction: brief.instruction.clone(),
            ..Brief::default()
        };
        let mut room = capacity.saturating_sub(task.tokens() + MARGIN);
        let mut asked = 0;
        // A typed reply that reaches its cap calls for smaller parts.
        let replies = loop {
            let can_shrink = schema.is_some() && room / 2 >= SMALLEST_PART;
            let mut readings = Vec::new();
            for file in &self.files {
                let parts = file.parts(room);
                let count = parts.len();
                for (number, part) in (1..).zip(parts) {
                    let source =
                        format!("{}, part {number} of {count}", Section::file_source(&file.path));
                    let mut part_brief = task.clone();
                    add(&mut part_brief, source.clone(), part);
                    let (reader, tape) = (reader.clone(), tape.branch(&format!("part{asked}")));
                    asked += 1;
                    readings.push(Box::pin(async move {
                        let mut session = Session::open(reader, tape, part_brief, None)?;
                        let reply = match can_shrink {
                            true => session.answer_if_it_fits().await?,
                            false => Some(session.answer().await?),
                        };
                        Ok::<_, Stop>(reply.map(|reply| (source, reply)))
                    }));
                }
            }
            match try_join_all(readings).await?.into_iter().collect::<Option<Vec<_>>>() {
                Some(replies) => break replies,
                None => room /= 2,
            }
        };
        let results = replies.iter().map(|(_, reply)| taskloom_plan::json_in(reply));
        let results = results.collect::<Option<Vec<_>>>().filter(|_| schema.is_some());
        let kind = if schema.is_some() { "the result of" } else { "notes on" };
        let sections =
            replies.into_iter().map(|(source, it)| Section::new(format!("{kind} {source}"), it));
        brief.sections.extend(sections);
        Ok(results.and_then(typed_parts::merged))
    }
}
