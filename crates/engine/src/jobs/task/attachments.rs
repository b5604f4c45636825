//! A task's files, put in its first request. What does not fit is read in parts beforehand.

use futures::future::try_join_all;
use taskloom_agent::{Agent, Brief, CallRecord, Caller, Section, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{Image, ToolCall};
use taskloom_tools::{Attachment, AttachmentPart};

const PART_READER: &str = include_str!("prompts/part.txt");
/// Room for the tags around a part, and for what is sent back after a rejected answer.
const MARGIN: u64 = 300;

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

    /// Adds the files to `brief`, or notes on them if they do not fit beside it. An agent that
    /// `has_tools` keeps half of its window for their results.
    pub(crate) async fn add_to(
        &self,
        brief: &mut Brief,
        agent: &Agent<'_>,
        has_tools: bool,
        tape: &Tape,
    ) -> Result<(), Stop> {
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
            return Ok(());
        }

        let reader = agent.helper(PART_READER);
        let task = Brief {
            context: brief.context.clone(),
            instruction: brief.instruction.clone(),
            ..Brief::default()
        };
        let room = capacity.saturating_sub(task.tokens() + MARGIN);
        let mut readings = Vec::new();
        for file in &self.files {
            let parts = file.parts(room);
            let count = parts.len();
            for (number, part) in (1..).zip(parts) {
                let source =
                    format!("{}, part {number} of {count}", Section::file_source(&file.path));
                let mut part_brief = task.clone();
                add(&mut part_brief, source.clone(), part);
                let reading =
                    reader.clone().ask(tape.branch(&format!("part{}", readings.len())), part_brief);
                readings.push(async move {
                    Ok::<_, Stop>(Section::new(format!("notes on {source}"), reading.await?))
                });
            }
        }
        brief.sections.extend(try_join_all(readings).await?);
        Ok(())
    }
}
