//! A table whose columns and rows come from a struct.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use taskloom::{Config, Engine, RunOptions, RunStatus, TypedTable};
use taskloom_testkit::{MockModel, Script};

use crate::harness::{Project, assert_has};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// Both sides are bound.
    Mutual,
    OneWay,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Contract {
    parties: Vec<String>,
    /// The state whose law governs it.
    #[schemars(extend("look_for" = "laws of"))]
    law: String,
    kind: Option<Kind>,
    years: Option<u8>,
}

async fn table_of<Row: JsonSchema>(
    model: &MockModel,
) -> Result<(TypedTable<Row>, Engine, Project), taskloom::Error> {
    let project = Project::new(model);
    project.write("a.txt", "A mutual deal of Acme and Birch for 3 years, under the laws of Ohio.");
    project.write("b.txt", "A memo under the laws of Utah.");
    let config = Config::default().base_url(model.base_url()).home(project.home());
    let engine = Engine::builder(config).build()?;
    let options = RunOptions::default().workdir(project.workdir()).memory(false);
    Ok((engine.table("*.txt", options).await?, engine, project))
}

fn with_memo(law: Option<&str>) -> Script {
    let deal = json!({"parties": ["Acme", "Birch"], "law": "Ohio", "kind": "mutual", "years": 3});
    Script::new().table("Acme", deal).table("memo", json!({"law": law}))
}

#[tokio::test]
async fn fields_become_columns_and_cells_become_rows() {
    let model = with_memo(Some("Utah")).start().await;
    let (table, engine, _project) = table_of::<Contract>(&model).await.unwrap();

    let parties = vec!["Acme".into(), "Birch".into()];
    let deal = Contract { parties, law: "Ohio".into(), kind: Some(Kind::Mutual), years: Some(3) };
    let memo = Contract { parties: Vec::new(), law: "Utah".into(), kind: None, years: None };
    assert_eq!(table.rows().unwrap(), [deal, memo]);
    assert_eq!(table.cells[1].quote.as_deref(), Some("Ohio"));
    assert_eq!(model.requests().len(), 2);
    let plan = json!(engine.runs().plan(&table.report.run_id).await.unwrap());
    let columns = json!([
        {"name": "parties", "list": true},
        {"name": "law", "description": "The state whose law governs it.", "look_for": "laws of"},
        {"name": "kind", "options": ["one_way", "mutual"]},
        {"name": "years", "type": "number"},
    ]);
    assert_eq!(plan["tasks"][0]["table"]["columns"], columns);
}

#[tokio::test]
async fn a_doubtful_or_missing_value_is_an_error_and_never_a_row() {
    for (law, status) in [(Some("Texas"), RunStatus::Partial), (None, RunStatus::Completed)] {
        let model = with_memo(law).start().await;
        let (table, ..) = table_of::<Contract>(&model).await.unwrap();

        assert_eq!(table.report.status, status);
        table.rows().unwrap_err();
        let [deal, memo] = <[_; 2]>::try_from(Vec::from_iter(table.each_row())).unwrap();
        assert_eq!(deal.unwrap().law, "Ohio");
        assert_has(memo.unwrap_err().to_string(), "b.txt");
    }
}

#[tokio::test]
async fn a_field_that_is_no_column_is_named_before_anything_runs() {
    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Nested {
        inner: Contract,
    }
    let model = Script::new().start().await;
    let Err(error) = table_of::<Nested>(&model).await else { panic!("it ran") };
    assert_has(error.to_string(), "`inner`");
}
