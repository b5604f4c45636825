//! Whole runs of the release binary against a scripted server on loopback: what the runtime costs,
//! what starting early saves, and how many tokens taskloom itself adds. It needs Linux.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use taskloom_testkit::{Gate, MockModel, Reply, Request, Script, when};

#[tokio::main]
async fn main() -> Result<()> {
    overhead().await?;
    early_start().await?;
    tokens().await
}

/// What one run of the binary took. The times are in seconds.
struct Cost {
    wall: f64,
    cpu: f64,
}

/// Runs the binary in `folder`.
async fn run(folder: &Path, model: &MockModel, arguments: &[&str]) -> Result<Cost> {
    let roles = ["planner", "executor", "aggregator", "summarizer"];
    fs::write(
        folder.join("config.toml"),
        roles.map(|role| format!("roles.{role}.name = '{role}'\n")).concat(),
    )?;
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_taskloom"));
    command.arg("run").args(arguments).args([
        "--config",
        "config.toml",
        "--base-url",
        &model.base_url(),
    ]);
    command.current_dir(folder).env_clear().env("TASKLOOM_HOME", folder.join(".home"));
    let began = Instant::now();
    let cpu_before = children_cpu()?;
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().await?;
    ensure!(status.success(), "the run failed");
    Ok(Cost { wall: began.elapsed().as_secs_f64(), cpu: children_cpu()? - cpu_before })
}

/// The CPU seconds of the children that have ended, to a hundredth.
fn children_cpu() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(") ").next().context("no fields")?.split(' ');
    Ok(fields.skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

/// Uses the calculator three times, and then answers.
fn calculating(request: &Request) -> Reply {
    match request.tool_results().len() {
        step @ ..3 if request.model() == "executor" => {
            Reply::tool_call("calculator", json!({"expression": format!("{step} + 1")}))
        }
        _ => Reply::text("done"),
    }
}

fn task(n: usize, depends_on: Option<usize>) -> Value {
    let depends_on = Vec::from_iter(depends_on.map(|n| format!("t{n}")));
    json!({"id": format!("t{n}"), "instruction": format!("Add up set {n}."), "tools": ["math"], "depends_on": depends_on})
}

async fn overhead() -> Result<()> {
    println!(
        "\n| plan | memories | model calls | wall s | CPU µs per call | CPU µs per task |\n|---|---|---|---|---|---|"
    );
    for (name, tasks, is_chain, memories) in
        [("wide", 1000, false, 0), ("chain", 200, true, 0), ("wide", 1000, false, 100_000)]
    {
        let (folder, model) = (tempfile::tempdir()?, Script::from_fn(calculating).start().await);
        let plan: Value =
            (0..tasks).map(|n| task(n, n.checked_sub(1).filter(|_| is_chain))).collect();
        fs::write(
            folder.path().join("plan.json"),
            json!({"goal": "Add up", "tasks": plan}).to_string(),
        )?;
        let mut arguments = vec!["--plan", "plan.json", "--concurrency", "256"];
        match memories {
            0 => arguments.push("--no-memory"),
            count => remember(&folder.path().join(".home"), count).await?,
        }
        let Cost { wall, cpu } = run(folder.path(), &model, &arguments).await?;
        let calls = model.requests().len();
        println!(
            "| {name} | {memories} | {calls} | {wall:.2} | {:.0} | {:.0} |",
            cpu * 1e6 / calls as f64,
            cpu * 1e6 / tasks as f64
        );
    }
    Ok(())
}

/// Fills the memory with entries of which some share words with every task's instruction.
async fn remember(home: &Path, count: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut entry = |n: usize| {
        let words: String =
            (0..10).map(|_| format!(" w{}", 20_000_f64.powf(random.f64()) as u32)).collect();
        let topic = if n.is_multiple_of(50) {
            format!("Set {} was added up.", n / 50)
        } else {
            String::new()
        };
        format!("{}\n", json!({"key": n.to_string(), "text": topic + &words}))
    };
    let engine = taskloom::Engine::builder(taskloom::Config::default().home(home)).build()?;
    engine.memory().import(&(0..count).map(&mut entry).collect::<String>()).await?;
    Ok(())
}

/// The planner writes a task every 500 ms. Three tasks of a second each form a chain, and five
/// more stand alone.
async fn early_start() -> Result<()> {
    println!("\n| early start | wall s |\n|---|---|");
    for (label, flags) in [("on", &[][..]), ("off", &["--no-early-start"])] {
        let gates: Vec<_> = (0..8).map(|_| Gate::new()).collect();
        let plan =
            gates.iter().enumerate().fold(Reply::text("{\"tasks\": ["), |reply, (n, gate)| {
                let task = task(n, n.checked_sub(1).filter(|_| n < 3));
                reply.then_after(gate, format!("{task}{}", if n < 7 { "," } else { "]}" }))
            });
        let model = Script::new()
            .on(when().model("planner"), plan)
            .on(when().model("executor"), Reply::text("done").delayed(Duration::from_secs(1)))
            .otherwise(Reply::text("done"))
            .start()
            .await;
        let pace = async {
            model.wait_for(when().model("planner")).await;
            for gate in &gates {
                tokio::time::sleep(Duration::from_millis(500)).await;
                gate.open();
            }
        };
        let (folder, arguments) =
            (tempfile::tempdir()?, [&["Add up", "--no-memory"], flags].concat());
        let (timed, ()) = tokio::join!(run(folder.path(), &model, &arguments), pace);
        println!("| {label} | {:.2} |", timed?.wall);
    }
    Ok(())
}

/// A goal of six tasks, whose own text is a few words, so nearly all that is sent is taskloom's.
async fn tokens() -> Result<()> {
    let plan: Value = (0..6).map(|n| task(n, None)).collect();
    let script = Script::new().on(when().model("planner"), Reply::json(json!({"tasks": plan})));
    let (folder, model) = (tempfile::tempdir()?, script.on_fn(when(), calculating).start().await);
    run(folder.path(), &model, &["Add up"]).await?;

    let (mut earlier, mut roles) =
        (Vec::<String>::new(), BTreeMap::<String, (usize, usize, usize)>::new());
    for request in model.requests() {
        // In the order that chat templates use.
        let text = format!(
            "{}{}{}",
            request.system(),
            request.json()["tools"],
            json!(request.messages()[1..])
        );
        let shared =
            |other: &String| other.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
        let (_, sent, repeated) =
            roles.entry(request.model().to_owned()).or_insert((text.len(), 0, 0));
        *sent += text.len();
        *repeated += earlier.iter().map(shared).max().unwrap_or(0);
        earlier.push(text);
    }
    println!(
        "\n| role | first request, bytes | share that repeats an earlier prefix |\n|---|---|---|"
    );
    for (role, (first, sent, repeated)) in roles {
        println!("| {role} | {first} | {}% |", 100 * repeated / sent);
    }
    Ok(())
}
