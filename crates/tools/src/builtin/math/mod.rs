//! The `math` group: arithmetic on exact fractions. Its work is bounded, so it runs in place.

mod functions;
mod number;
mod parser;

use schemars::JsonSchema;
use serde::Deserialize;
use taskloom_protocol::Effect;
use taskloom_tool::{Group, tool};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    expression: String,
}

pub(super) fn group() -> Group {
    let calculator = tool(
        "calculator",
        "Use for any arithmetic; exact. Has + - * / % ^ round sqrt min max sum. \
         Example: round(19.99 * 3 * 1.2, 2)",
        Effect::Read,
        |Arguments { expression }| async move { Ok(parser::evaluate(&expression)?.to_string()) },
    );
    Group::new("math", "Exact arithmetic").tool(calculator)
}
