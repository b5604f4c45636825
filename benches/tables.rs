//! The time and memory of one query over a CSV file of 98 MB, from the start of the binary to its end.
//!
//! `cargo bench --bench tables`. If `duckdb` is on the path, it runs the same queries.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::json;

const BYTES: usize = 98_000_000;
const REPEATS: usize = 5;
const QUERIES: [(&str, &str); 3] = [
    ("sum", "SELECT count(*), sum(amount) FROM 'orders.csv'"),
    ("group", "SELECT city, sum(qty * amount) FROM 'orders.csv' GROUP BY 1 ORDER BY 2 DESC"),
    ("filter", "SELECT count(*) FROM 'orders.csv' WHERE day >= '2024-07-01' AND state = 'late'"),
];

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let rows = write_orders(&folder.path().join("orders.csv"))?;
    println!("{} MB, {rows} rows of 8 columns; the median of {REPEATS} runs", BYTES / 1_000_000);
    for (name, sql) in QUERIES {
        let mut taskloom = Command::new(env!("CARGO_BIN_EXE_taskloom"));
        taskloom.args(["tools", "call", "query_table", &json!({"sql": sql}).to_string()]);
        taskloom.env("TASKLOOM_HOME", folder.path().join("home"));
        let mut duckdb = Command::new("duckdb");
        duckdb.args(["-c", sql]);
        let has_duckdb = Command::new("duckdb").arg("-version").output().is_ok();
        for (program, mut command) in [("taskloom", taskloom), ("duckdb", duckdb)]
            .into_iter()
            .take(1 + usize::from(has_duckdb))
        {
            command.current_dir(folder.path()).stdout(Stdio::null());
            let mut runs =
                (0..REPEATS).map(|_| measure(&mut command)).collect::<Result<Vec<_>>>()?;
            runs.sort_unstable();
            let (time, peak_kib) = runs[REPEATS / 2];
            println!("{name:<7}{program:<9}{time:>8.2?} {:>4} MB", peak_kib * 1_024 / 1_000_000);
        }
    }
    Ok(())
}

fn write_orders(path: &Path) -> Result<usize> {
    const CITIES: [&str; 6] = ["Lyon", "Köln", "New York", "Osaka", "\"Bath, ME\"", "Lagos"];
    const STATES: [&str; 3] = ["open", "paid", "late"];
    const NOTES: [&str; 3] =
        ["leave it at the side door", "call before the delivery", "a gift, no invoice"];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut file = BufWriter::new(File::create(path)?);
    write!(file, "id,day,customer,city,state,qty,amount,note\r\n")?;
    let (mut rows, mut bytes) = (0, 0);
    while bytes < BYTES {
        rows += 1;
        let line = format!(
            "{rows},2024-{:02}-{:02},Customer {},{},{},{},{}.{:02},\"{}\"\r\n",
            rng.u8(1..=12),
            rng.u8(1..=28),
            rng.u32(..50_000),
            CITIES[rng.usize(..CITIES.len())],
            STATES[rng.usize(..STATES.len())],
            rng.u8(1..50),
            rng.u32(..5_000),
            rng.u8(..100),
            NOTES[rng.usize(..NOTES.len())],
        );
        bytes += line.len();
        file.write_all(line.as_bytes())?;
    }
    file.flush()?;
    Ok(rows)
}

/// How long `command` runs, and the most memory that it has, in KiB.
fn measure(command: &mut Command) -> Result<(Duration, u64)> {
    let began = Instant::now();
    let mut child = command.spawn()?;
    let mut peak = 0;
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{command:?} failed");
            return Ok((began.elapsed(), peak));
        }
        peak = peak.max(peak_kib(child.id()).unwrap_or(0));
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn peak_kib(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.trim().strip_suffix(" kB")?.parse().ok()
}
