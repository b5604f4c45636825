//! Runs on Temporal workers, with PostgreSQL as the store.

mod bounds;
pub mod cluster;
mod failures;
mod parity;
mod tls;

use serde_json::{Value, json};
use taskloom_testkit::{Gate, Reply, Script};

use crate::harness::{executor, script};

const ALLOW: &[&str] = &["--allow", "ledger"];

/// Task `a` of [`one_write`] calls `append`, and answers once `answer` is open.
fn writer(answer: &Gate) -> Script {
    script()
        .on(executor("write").tool_results(0), Reply::tool_call("append", json!({})))
        .on(executor("write"), Reply::text("written").held_by(answer))
        .otherwise(Reply::text("followed"))
}

fn one_write() -> Value {
    json!([
        {"id": "a", "instruction": "write", "tools": ["ledger"]},
        {"id": "b", "instruction": "follow", "depends_on": ["a"]},
    ])
}

fn open_gate() -> Gate {
    let gate = Gate::new();
    gate.open();
    gate
}
