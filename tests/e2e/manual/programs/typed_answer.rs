use taskloom::schemars::{self, JsonSchema, schema_for};
use taskloom::{Config, Effect, Engine, Group, RunRequest, tool};

#[derive(serde::Deserialize, JsonSchema)]
struct Part {
    /// Such as "M8-40".
    code: String,
}

#[derive(serde::Deserialize, JsonSchema)]
struct Advice {
    reorder: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stock = tool("stock", "Count a part in stock.", Effect::Read, |part: Part| async move {
        Ok(if part.code == "M8-40" { 12 } else { 0 })
    });
    let stores = Group::new("stores", "Stock levels").tool(stock);
    let engine = Engine::builder(Config::discover()?).group(stores).build()?;

    let request = RunRequest::agent("Do we need more M8-40?").answer_schema(schema_for!(Advice));
    let advice: Advice = engine.run(request).await?.answer_as()?;
    println!("Reorder: {}", advice.reorder);
    Ok(())
}
