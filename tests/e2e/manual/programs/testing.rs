use taskloom::{Config, Engine, RunOptions, RunRequest, serde_json::json};
use taskloom_testkit::{Reply, Script, when};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Script::new()
        .on(when().tool_results(0), Reply::tool_call("calculator", json!({"expression": "6 * 7"})))
        .otherwise(Reply::text("It is 42."))
        .start()
        .await;
    let home = tempfile::tempdir()?;
    let engine = Engine::builder(Config::default().base_url(model.base_url()).home(home.path())).build()?;

    engine.run(RunRequest::agent("Six sevens?").options(RunOptions::default().memory(false))).await?;

    assert_eq!(model.requests()[1].tool_results(), ["42"]);
    Ok(())
}
