use taskloom::schemars::{self, JsonSchema};
use taskloom::{Config, Engine, RunOptions};

#[derive(serde::Deserialize, JsonSchema)]
struct Offer {
    #[serde(rename = "_item")]
    file: String,
    /// The price that is asked.
    price: Option<u32>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), taskloom::Error> {
    let engine = Engine::builder(Config::discover()?).build()?;
    let table = engine.table::<Offer>("quotes/**", RunOptions::default()).await?;
    for offer in table.rows()? {
        println!("{}: {:?}", offer.file, offer.price);
    }
    Ok(())
}
