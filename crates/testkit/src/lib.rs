//! A scripted, OpenAI-compatible model for testing agents.
//!
//! Replies are chosen by what a request says, because concurrent tasks arrive in any order.
//!
//! ```
//! use serde_json::json;
//! use taskloom_testkit::{Reply, Script, when};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), reqwest::Error> {
//! let model = Script::new()
//!     .on(when().tool_results(0), Reply::tool_call("calculator", json!({"expression": "6*7"})))
//!     .on("six times seven", Reply::text("It is 42."))
//!     .start()
//!     .await;
//!
//! // Give `model.base_url()` to the code under test. Here, that is a bare request.
//! let question = json!({"messages": [{"role": "user", "content": "What is six times seven?"}]});
//! let client = reqwest::Client::builder().no_proxy().build()?;
//! let url = format!("{}/chat/completions", model.base_url());
//! let reply = client.post(url).json(&question).send().await?.text().await?;
//!
//! assert!(reply.contains("calculator"));
//! assert_eq!(model.requests()[0].prompt(), "What is six times seven?");
//! # Ok(())
//! # }
//! ```
//!
//! A [`Gate`] holds a reply, or the rest of a stream, so that a test of ordering needs no sleep:
//!
//! ```
//! use taskloom_testkit::{Gate, Reply, Script};
//!
//! let started = Gate::new();
//! let script = Script::new()
//!     .on("the slow task", Reply::text("late").held_by(&started))
//!     .on("the quick task", Reply::text("early").opening(&started));
//! ```
//!
//! [`replay`] turns a run that `taskloom export` saved into a regression test.
//!
//! The script runs in a [wiremock] server of its own.

mod front;
mod gate;
mod model;
mod replay;
mod reply;
mod request;
mod script;
mod table;
mod wire;

pub use gate::Gate;
pub use model::{Ledger, MockModel};
pub use replay::replay;
pub use reply::Reply;
pub use request::Request;
pub use script::{Script, When, when};
