use taskloom::{Config, Engine, RunRequest, Specialist};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), taskloom::Error> {
    let lawyer = Specialist::new("lawyer", "Reads contracts").instructions("Quote the clause.").tools(["read"]);
    let engine = Engine::builder(Config::discover()?).agent(lawyer).build()?;
    let report = engine.run(RunRequest::specialist("lawyer", "Who may end lease.pdf early?")).await?;
    println!("{}", report.answer.or(report.error).unwrap_or_default());
    Ok(())
}
