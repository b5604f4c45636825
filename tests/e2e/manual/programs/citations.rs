use taskloom::serde_json::json;
use taskloom::{Config, Doubt, DoubtKind, Effect, Engine, Group, Output, RunRequest, tool};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let leave = tool("leave", "Look up the rules on leave.", Effect::Read, |(): ()| async {
        let mut output = Output::from("The handbook says: ");
        output.cite("handbook.pdf", Some(12), "Staff have 30 days of leave.");
        output.doubts.push(Doubt::new(DoubtKind::Unread, "The annex was not searched."));
        Ok(output)
    });
    let rules = Group::new("rules", "The staff handbook").tool(leave);
    let engine = Engine::builder(Config::discover()?).group(rules).build()?;

    let schema = json!({"properties": {"rule": {"type": "string", "format": "quote"}}});
    let report = engine.run(RunRequest::agent("How much leave?").answer_schema(schema)).await?;
    for found in report.tasks.iter().flat_map(|task| &task.evidence) {
        println!("{}: {:?}, page {:?}", found.quote, found.file, found.page);
    }
    Ok(())
}
