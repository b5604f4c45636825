//! Changing a plan as a person says in words. The planner gives a patch, so that all it leaves alone
//! stays exactly as it was, and is reused.

use serde_json::{Value, json};
use similar::TextDiff;
use taskloom_agent::{Brief, Section, Session, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{
    Column, ColumnType, EventKind, Plan, Review, Role, Table, TaskSpec,
    text::{embedded_json, excerpt},
};

use super::{Person, planner::Planner, review};
use crate::{Error, agents::catalog::validate, jobs::context::JobContext};

const INSTRUCTION: &str = include_str!("prompts/change.txt");

/// `plan` with the change that the run's settings end with.
pub(super) async fn change(
    context: JobContext<'_>,
    person: Person<'_>,
    plan: &Plan,
    tape: Tape,
) -> Result<Plan, Stop> {
    let log = tape.log().clone();
    log.announce(None, EventKind::RoleStarted { role: Role::Planner });
    let planner = Planner::for_patches(context, &tape).await?;
    let (wish, earlier) =
        context.settings.changes.split_last().ok_or_else(|| Stop::failed("there is no change"))?;
    let mut sections = vec![planner.listing(&tape).await?];
    sections.push(Section::new(
        "the plan",
        json!({"tasks": plan.tasks, "deliverables": plan.deliverables}).to_string(),
    ));
    let goal = crate::settings::with_changes(&log.state().goal, earlier);
    let mut instruction = INSTRUCTION.trim_end().to_owned();
    if let Some(TaskSpec { id, .. }) = plan.tasks.iter().find(|task| task.table.is_some()) {
        // A small model would copy an example's column, so it has none.
        instruction += &format!(
            "\nA further fact of each file is a new column: \
             {{\"tasks\": [{{\"id\": \"{id}\", \"table\": {{\"columns\": [...]}}}}]}}"
        );
    }
    instruction += &format!("\nThe user asks: {wish}");
    let brief =
        Brief { context: format!("Goal: {goal}"), sections, instruction, ..Brief::default() };
    let mut session = Session::open(planner.agent(), tape, brief, None)?;
    let guide = context.guide(Role::Planner, session.tape()).await?;
    let vet = |patched: Plan| match patched == *plan {
        true => Err(Error::invalid("it changes nothing")),
        false => planner.vet(patched),
    };
    let read = |patch, reply: &str| vet(patched(plan, patch, reply)?);
    let mut wishes = wish.clone();
    loop {
        let patched = planner.until_valid(&mut session, "the tasks to add or change", read).await?;
        // Sent back, a refused patch would only lose a part of the wish.
        let patched =
            guide.correct_change(&wishes, plan, patched).and_then(vet).map_err(Stop::failed)?;
        if session.tape().aside("patch").observed::<bool>()?.is_none() {
            session.tape().aside("patch").observe(async { true }).await?;
            log.emit(None, EventKind::PlanPatched { diff: diff(plan, &patched) });
        }
        if context.settings.options.review != Some(true) {
            return Ok(patched);
        }
        match review(person, &patched, session.tape()).await? {
            Review::Accept => return Ok(patched),
            Review::Replace(edited) => {
                validate(&edited, &planner.catalog).map_err(Stop::failed)?;
                return Ok(edited);
            }
            Review::Revise(wish) => {
                wishes += &format!("\n{wish}");
                session.send_back(&format!(
                    "The user adds: {wish}\nReply with a whole new patch to the first plan."
                ))?;
            }
            _ => return Err(Stop::failed("the change was rejected in review")),
        }
    }
}

fn patched(plan: &Plan, patch: Vec<TaskSpec>, reply: &str) -> Result<Plan, Error> {
    let mut plan = plan.clone();
    let reply = embedded_json(reply).find(|json| json.get("tasks").is_some()).unwrap_or_default();
    for name in reply["drop"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        drop_part(&mut plan, name)?;
    }
    for mut task in patch {
        let Some(known) = plan.tasks.iter_mut().find(|known| known.id == task.id) else {
            plan.tasks.push(task);
            continue;
        };
        match (&mut known.table, task.table.take()) {
            (Some(table), Some(news)) => {
                update(table, news);
                reset_to_defaults(table, &reply, task.id.as_str());
                let new = Vec::from_iter(
                    task.depends_on.into_iter().filter(|it| !known.depends_on.contains(it)),
                );
                known.depends_on.extend(new);
                if !task.instruction.is_empty() {
                    known.instruction = task.instruction;
                }
            }
            (_, table) => {
                // Which model is paid for stays the user's choice.
                (task.table, task.model) = (table, known.model.take());
                *known = task;
            }
        }
    }
    if reply["deliverables"].as_array().is_some_and(|paths| !paths.is_empty()) {
        plan.deliverables = taskloom_plan::deliverables_in(&reply.to_string());
    }
    Ok(plan)
}

fn update(table: &mut Table, news: Table) {
    table.files = news.files.or(table.files.take());
    table.save = news.save.or(table.save.take());
    table.row = news.row.or(table.row.take());
    for column in news.columns {
        match table.columns.iter_mut().find(|known| known.name.eq_ignore_ascii_case(&column.name)) {
            Some(known) => update_column(known, column),
            None => table.columns.push(column),
        }
    }
}

/// A key that `news` leaves out keeps its value.
fn update_column(column: &mut Column, news: Column) {
    let mut keys = json!(column);
    for (key, value) in json!(news).as_object().into_iter().flatten() {
        keys[key] = value.clone();
    }
    *column = serde_json::from_value(keys).unwrap_or(news);
}

/// A parsed column cannot tell a key that was left out from one that is set to its default, as in
/// `"type": "text"`. The `reply` can.
fn reset_to_defaults(table: &mut Table, reply: &Value, id: &str) {
    let tasks = reply["tasks"].as_array().into_iter().flatten().filter(|task| task["id"] == id);
    for news in tasks.flat_map(|task| task["table"]["columns"].as_array()).flatten() {
        let name = news["name"].as_str().unwrap_or_default();
        for column in table.columns.iter_mut().filter(|it| it.name.eq_ignore_ascii_case(name)) {
            if news["type"] == "text" {
                column.kind = ColumnType::Text;
            }
            column.list &= news["list"] != false;
            column.whole &= news["whole"] != false;
            column.merge &= news["merge"] != false;
        }
    }
}

/// Takes out a task, or a table's column.
fn drop_part(plan: &mut Plan, name: &str) -> Result<(), Error> {
    let before = plan.clone();
    match name.split_once('.') {
        None => {
            plan.tasks.retain(|task| task.id.as_str() != name);
            plan.tasks.iter_mut().for_each(|task| task.depends_on.retain(|id| id.as_str() != name));
        }
        Some((id, column)) => {
            let tasks = plan.tasks.iter_mut().filter(|task| task.id.as_str() == id);
            let tables = tasks.filter_map(|task| task.table.as_mut());
            tables
                .for_each(|table| table.columns.retain(|it| !it.name.eq_ignore_ascii_case(column)));
        }
    }
    match *plan == before {
        true => Err(Error::invalid(format!("there is no `{}` to drop", excerpt(name, 80)))),
        false => Ok(()),
    }
}

/// How the two differ as plan files.
pub(crate) fn diff(old: &Plan, new: &Plan) -> String {
    let [old, new] = [old, new].map(|plan| taskloom_plan::to_text(plan, "plan.toml".as_ref()));
    TextDiff::from_lines(&old, &new).unified_diff().context_radius(2).to_string()
}
