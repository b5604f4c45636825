//! The table task, with a struct for its rows.

use std::marker::PhantomData;

use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use taskloom_protocol::{
    Cell, Column, Plan, Report, RunId, RunStatus, Table, TaskSpec, text::plain,
};

use crate::{Engine, Error, ErrorKind, RunOptions, RunRequest, Runs};

/// The id of the one task that [`Engine::table`] runs.
const TASK: &str = "table";

/// What a table task came to, with rows of the type `Row`.
#[derive(Clone, Debug)]
pub struct TypedTable<Row> {
    /// How the run went.
    pub report: Report,
    /// Each cell, with its status, quote and page.
    pub cells: Vec<Cell>,
    rows: Vec<Value>,
    row: PhantomData<fn() -> Row>,
}

impl Engine {
    /// Takes the fields of `Row` from each document. `table` is a glob, or a [`Table`] that has no
    /// columns. A field's doc comment describes its column to the model.
    pub async fn table<Row: JsonSchema>(
        &self,
        table: impl Into<Table>,
        options: RunOptions,
    ) -> Result<TypedTable<Row>, Error> {
        let mut table = table.into();
        table.columns.extend(Column::all_of(schema_for!(Row).as_value()).map_err(Error::invalid)?);
        let goal = table.summary();
        let mut task = TaskSpec::new(TASK, "");
        task.table = Some(table);
        let report = self
            .run(RunRequest::plan(Plan::new(goal, vec![task])).options(options.aggregate(false)))
            .await?;
        self.runs.typed_table(&report.run_id, TASK).await
    }
}

impl Runs {
    /// A table of any stored run, such as a rerun. That of [`Engine::table`] is the task `table`.
    pub async fn typed_table<Row>(
        &self,
        run: &RunId,
        task: &str,
    ) -> Result<TypedTable<Row>, Error> {
        let report = self.report(run).await?;
        let read = async { Ok((self.rows(run, task).await?, self.cells(run, task).await?)) };
        let (rows, cells) = match read.await {
            // It stopped before it had a table, and its report says why.
            Err::<_, Error>(error)
                if error.kind() == ErrorKind::Invalid && report.status != RunStatus::Completed =>
            {
                Default::default()
            }
            other => other?,
        };
        Ok(TypedTable { report, cells, rows, row: PhantomData })
    }
}

impl<Row: JsonSchema + DeserializeOwned> TypedTable<Row> {
    /// All the rows. It is an error unless the run completed and each row fits the type.
    pub fn rows(&self) -> Result<Vec<Row>, Error> {
        let Report { status, error, doubts, .. } = &self.report;
        if *status != RunStatus::Completed {
            let cause = error.clone().or(doubts.first().map(ToString::to_string));
            let cause = cause.map(|it| format!(": {it}")).unwrap_or_default();
            return Err(Error::new(ErrorKind::Conflict, format!("the run is {status}{cause}")));
        }
        self.each_row().collect()
    }

    /// Each row, or why it is in doubt or does not fit the type, however the run went.
    pub fn each_row(&self) -> impl Iterator<Item = Result<Row, Error>> {
        let columns = Column::all_of(schema_for!(Row).as_value()).unwrap_or_default();
        self.rows.iter().cloned().map(move |mut row| {
            let item = plain(&row["_item"]).into_owned();
            let refusal = |cause: &str| Error::new(ErrorKind::Model, format!("{item}: {cause}"));
            if let Some(cause) = row["_error"].as_str() {
                return Err(refusal(cause));
            }
            for column in columns.iter().filter(|column| column.list) {
                if let Some(unstated @ Value::Null) = row.get_mut(&column.name) {
                    *unstated = json!([]);
                }
            }
            taskloom_tool::typed::from_json(&row).map_err(|cause| refusal(&cause.to_string()))
        })
    }
}
