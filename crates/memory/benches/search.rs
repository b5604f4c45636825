//! Import time, and the latency of search and recall, at 10,000 and 100,000 entries.
//!
//! `cargo bench -p taskloom-memory`. Words follow Zipf's law, and the commonest are not stop words,
//! so most queries have a term that is in a large part of the store. The embedder is a loopback
//! server that hashes words, so the hybrid figure holds a request but no model's time.
//! With `--features postgres`, `BENCH_STORE_URL` names an empty PostgreSQL store to measure instead.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use taskloom_database::Database;
use taskloom_memory::{Memory, RunMemory, open, snapshot};
use taskloom_model::Endpoints;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

const VOCABULARY: usize = 50_000;
const DIMENSIONS: usize = 384;
const QUERIES: usize = 200;
const STOP_WORDS: [&str; 8] = ["the", "a", "to", "and", "of", "is", "in", "that"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let server = MockServer::builder().disable_request_recording().start().await;
    Mock::given(any()).respond_with(embeddings).mount(&server).await;
    let config = serde_json::from_value(json!({"base_url": server.uri(), "name": "hashed"}))?;
    let embedder = Endpoints::default().embedder(&config);

    for size in [10_000, 100_000] {
        let home = tempfile::tempdir()?;
        let mut prose = Prose::new();
        let (database, name) = (database(home.path())?, size.to_string());
        let lexical = open(&database, None).namespace(&name);
        let lines = prose.entries(size);
        let start = Instant::now();
        ensure!(lexical.import(&lines).await? == size);
        println!("{size} entries\n  {:<32}{:.2?}", "import", start.elapsed());

        measure_search("lexical search", &lexical, &mut prose).await?;
        measure_start(home.path(), &name, &mut prose).await?;
        measure_recall(&lexical, &mut prose).await?;
        let hybrid = open(&database, Some(embedder.clone())).namespace(&name);
        hybrid.reindex().await?;
        measure_search("hybrid search", &hybrid, &mut prose).await?;
        println!("  with vectors:");
        measure_recall(&hybrid, &mut prose).await?;
    }
    Ok(())
}

fn database(home: &Path) -> Result<Database> {
    #[cfg(feature = "postgres")]
    if let Ok(url) = std::env::var("BENCH_STORE_URL") {
        return Database::postgres(&url).map_err(anyhow::Error::msg);
    }
    Ok(Database::sqlite(home))
}

async fn measure_search(name: &str, memory: &Memory, prose: &mut Prose) -> Result<()> {
    let queries = prose.queries(3..9);
    measure(name, &queries, async |query| {
        let found = memory.search(query, 10).await?;
        ensure!(found.notice.is_none() && !found.entries.is_empty(), "{found:?}");
        Ok(())
    })
    .await
}

async fn measure_start(home: &Path, namespace: &str, prose: &mut Prose) -> Result<()> {
    measure("open and search", &prose.queries(3..9), async |query| {
        open(&database(home)?, None).namespace(namespace).search(query, 10).await?;
        Ok(())
    })
    .await
}

async fn measure_recall(memory: &Memory, prose: &mut Prose) -> Result<()> {
    let run = RunMemory::new(memory.clone(), "bench".into(), snapshot(memory).await?);
    let unknown = vec!["Look up order 77123 and report its shipping status.".to_owned(); QUERIES];
    for (name, instructions) in [
        ("recall, unknown words", unknown),
        ("recall, 3 to 8 words", prose.queries(3..9)),
        ("recall, 100 words", prose.queries(100..101)),
    ] {
        measure(name, &instructions, async |instruction| {
            run.recall(instruction, taskloom_memory::Audience::Other, 500).await?;
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn measure(
    name: &str,
    queries: &[String],
    operation: impl AsyncFn(&str) -> Result<()>,
) -> Result<()> {
    let mut times: Vec<Duration> = Vec::new();
    for query in queries {
        let start = Instant::now();
        operation(query).await?;
        times.push(start.elapsed());
    }
    times.sort();
    let [p50, p95] = [50, 95].map(|percent| times[times.len() * percent / 100]);
    println!("  {name:<32}p50 {p50:>9.2?}   p95 {p95:>9.2?}");
    Ok(())
}

/// Seeded text of made-up words.
struct Prose {
    rng: Rng,
    /// The running sum of 1 / rank.
    odds: Vec<f64>,
}

impl Prose {
    fn new() -> Self {
        let odds = (1..=VOCABULARY).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        Self { rng: Rng::with_seed(1), odds: odds.collect() }
    }

    /// `words` words, each after a stop word.
    fn text(&mut self, words: std::ops::Range<usize>) -> String {
        let words = (0..self.rng.usize(words)).map(|_| {
            let draw = self.rng.f64() * self.odds[VOCABULARY - 1];
            let mut spelling = Rng::with_seed(self.odds.partition_point(|sum| *sum < draw) as u64);
            let word: String = (0..7).map(|_| spelling.lowercase()).collect();
            format!("{} {word}", STOP_WORDS[self.rng.usize(..STOP_WORDS.len())])
        });
        words.collect::<Vec<_>>().join(" ")
    }

    fn queries(&mut self, words: std::ops::Range<usize>) -> Vec<String> {
        (0..QUERIES).map(|_| self.text(words.clone())).collect()
    }

    fn entries(&mut self, count: usize) -> String {
        let entry = |n: usize| json!({"key": n, "source": n / 20, "text": self.text(5..25)});
        (0..count).map(entry).map(|entry| format!("{entry}\n")).collect()
    }
}

fn embeddings(request: &Request) -> ResponseTemplate {
    let body: Value = request.body_json().unwrap_or_default();
    let texts = body["input"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let data = texts.enumerate().map(|(index, text)| {
        let mut vector = vec![0; DIMENSIONS];
        for word in text.split(' ') {
            let hash = word.bytes().fold(0, |hash, byte| hash * 31 + usize::from(byte));
            vector[hash % DIMENSIONS] += 1;
        }
        json!({"index": index, "embedding": vector})
    });
    ResponseTemplate::new(200).set_body_json(json!({"data": data.collect::<Vec<_>>()}))
}
