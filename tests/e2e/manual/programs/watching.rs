use taskloom::{Config, Engine, EventKind, RunOptions, RunRequest};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), taskloom::Error> {
    let engine = Engine::builder(Config::discover()?).build()?;
    let options = RunOptions::default().workdir("quotes").tools(["read", "math"]).max_tokens(50_000);
    let mut run = engine.start(RunRequest::goal("Recommend one quote").options(options)).await?;
    while let Some(event) = run.next_event().await {
        if let EventKind::AnswerDelta { text } = event.kind {
            print!("{text}");
        }
    }
    let report = run.report().await?;
    println!("\n{}, {} tokens", report.status, report.usage.total_tokens());
    Ok(())
}
