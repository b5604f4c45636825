//! The guide for a model of a few billion parameters.

use std::collections::HashSet;

use async_trait::async_trait;
use taskloom_agent::{Brief, Caller, Stop};
use taskloom_formats::table::Rows;
use taskloom_plan::Catalog;
use taskloom_protocol::{
    Plan, RunState, TaskSpec, TaskState, TaskStatus, Work,
    text::{plain, prefix_within},
};
use taskloom_tools::QUERY_TABLE;

use super::{
    first_look::{FirstLook, steer_to_lists},
    guide::{Guide, GuidedTask, Objection, PlanFormat, Planning},
    language, planning, small_change, small_plan,
    steering::Steering,
};
use crate::Error;

const OTHER_LANGUAGE: &str = "Unless your task asks for another language, give that answer in the \
                              language of these words:";
/// This much of an instruction shows its language.
const SAMPLE_TOKENS: u64 = 60;
const SHOWN_ROWS: usize = 500;
const TABLE_TOOLS: [&str; 2] = [QUERY_TABLE, "write_table"];

pub(super) struct SmallModel;

#[async_trait]
impl Guide for SmallModel {
    async fn plan_format(&self, planning: Planning<'_>) -> Result<Option<PlanFormat>, Stop> {
        planning::format(planning).await.map(Some)
    }

    fn read_plan(&self, reply: &str) -> Result<Vec<TaskSpec>, Error> {
        small_plan::read(reply)
    }

    fn correct_change(&self, wish: &str, plan: &Plan, changed: Plan) -> Result<Plan, Error> {
        small_change::correct(wish, plan, changed)
    }

    fn correct_plan(&self, tasks: &mut [TaskSpec], goal: &str, catalog: &Catalog) {
        planning::keep_to_goal(tasks, goal, catalog);
        super::small_table::drop_unasked_columns(tasks, goal);
    }

    /// It calls whatever it is offered.
    fn allows_spare_tools(&self) -> bool {
        false
    }

    async fn steer(
        &self,
        task: GuidedTask<'_>,
        brief: &mut Brief,
        caller: &mut Caller<'_>,
    ) -> Result<Steering, Stop> {
        let GuidedTask { access, agent, instruction, goal, tape } = task;
        let tools = agent.preamble.tools();
        if !caller.tables.is_empty() {
            return Ok(steer_to_lists(tools));
        }
        let choose = async {
            let listing = planning::known_files(access, tape.log()).await;
            let folder = Vec::from_iter(listing.names());
            FirstLook::choose([instruction, goal], &folder, tools, agent.capacity())
        };
        let look: FirstLook = tape.aside("first look").observe(choose).await?;
        look.show(brief, caller, tools, tape).await
    }

    /// It adds up a column in its head, and says the result as surely as one that a tool gave.
    fn distrusts_figures(&self) -> bool {
        true
    }

    fn object_to_language(&self, prose: &str, instruction: &str) -> Option<Objection> {
        language::changes_script(instruction, prose).then(|| Objection {
            reminder: format!("{OTHER_LANGUAGE} {}", prefix_within(instruction, SAMPLE_TOKENS)),
            // Another language needs no pointing out.
            doubt: None,
        })
    }

    /// Told twice, it only repeats itself, and its other fields would be lost.
    fn strikes_invented_quotes(&self) -> bool {
        true
    }

    /// It would go on copying until it reached its output limit.
    fn longest_text(&self) -> Option<u64> {
        Some(200)
    }

    /// Asked for the quote first, it starts at a sentence's head and never comes to the value.
    fn quotes_poorly(&self) -> bool {
        true
    }

    /// It would retype a table, with mistakes, until it reached its output limit.
    fn ready_answer(&self, state: &RunState) -> Option<String> {
        final_table(state)
    }
}

/// The output of the one task that all the others lead to, if that shows or saves a table, or
/// answers from one.
fn final_table(state: &RunState) -> Option<String> {
    let inputs = HashSet::<_>::from_iter(state.planned().flat_map(|task| &task.spec.depends_on));
    let mut ends = state.planned().filter(|task| !inputs.contains(&task.spec.id));
    let end = ends.next().filter(|_| ends.next().is_none())?;
    if let (Work::Table(table), Some(rows)) = (Work::of(&end.spec), end.output()) {
        let rows = Rows::of_list(rows.as_array()?, &[]).ok()?;
        let saved =
            table.save.as_ref().map(|path| format!("Saved as {path}. ")).unwrap_or_default();
        return Some(format!(
            "{saved}The table has {} rows.\n{}",
            rows.values.len(),
            rows.sample(SHOWN_ROWS)
        ));
    }
    let is_table = |task: &TaskState| match Work::of(&task.spec) {
        Work::Call(call) => TABLE_TOOLS.contains(&call.tool.as_str()),
        work => matches!(work, Work::Table(_)),
    };
    let reads_a_table = match (Work::of(&end.spec), &end.spec.depends_on[..]) {
        (Work::Agent(_), [input]) => state.task(input.as_str()).is_some_and(is_table),
        _ => false,
    };
    let is_final = (is_table(end) || reads_a_table)
        && end.items.is_none()
        && end.status == TaskStatus::Completed;
    end.output().filter(|_| is_final).map(|output| plain(output).into_owned())
}
