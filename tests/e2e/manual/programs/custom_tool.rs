use taskloom::{Config, Effect, Engine, Group, tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Text {
    text: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), taskloom::Error> {
    let count = async |Text { text }| Ok(text.split_whitespace().count());
    let count_words = tool("count_words", "Count the words of a text.", Effect::Read, count);
    let words = Group::new("words", "Count words").tool(count_words);
    let engine = Engine::builder(Config::discover()?).group(words).build()?;
    let report = engine.run("How many words are in 'the loom weaves while we sleep'?").await?;
    println!("{}", report.answer.or(report.error).unwrap_or_default());
    Ok(())
}
