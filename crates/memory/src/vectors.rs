//! Search by meaning. Vectors are used only when every entry has one from the present model.
//!
//! A stored vector is its entry's [`Features`] and a byte for each dimension. In a large store, a
//! search reads only those that their [signs](crate::signs) put near the query.

use taskloom_model::Embedder;
use taskloom_protocol::text::prefix_within;

use crate::{
    Cause, Memory, MemoryError, blocking,
    index::{Features, Indexed},
    signs::FEW,
    store::{Result, Select, StoredEntry, Vectors},
};

/// Texts in one request to the embedding model.
const BATCH: u32 = 32;
/// Small embedding models refuse more.
const MAX_TOKENS: u64 = 384;
/// In a large store, so many are compared, and so many of the oldest stand for all in their mean.
const SHORTLIST: usize = 800;
const SAMPLE: u32 = 256;
/// How many of the nearest entries go on to ranking.
const NEAREST: usize = 200;
/// Similarity counts from here.
const FLOOR: f32 = 0.05;
/// The mean of a few vectors is mostly those vectors, so it is taken with this many zeros.
const MEAN_DAMPING: f32 = 8.0;
const REBUILD: &str = "run `taskloom memory reindex`";

impl Memory {
    /// The entries nearest to `text`, each with how far it is above the floor. With no embedding
    /// model there are none; with one that cannot be used, the error says why.
    pub(crate) async fn similar(&self, text: &str) -> Result<Vec<(Features, f32)>> {
        let Some(embedder) = &self.embedder else { return Ok(Vec::new()) };
        let totals = self.store.totals(&self.namespace).await?;
        if let Some(stored) = totals.vector_model.filter(|stored| stored != embedder.name()) {
            return Err(stale(format!("they are from {stored}, not {}", embedder.name())));
        }
        let query = embed(embedder, &[text]).await?.concat();
        if let missing @ 1.. = totals.entries.saturating_sub(totals.vectors) {
            return Err(stale(format!("{missing} of {} entries have none", totals.entries)));
        }
        let Self { store, namespace, .. } = self;
        let is_large = totals.vectors > FEW;
        let first = store.first_vectors(namespace, if is_large { SAMPLE } else { FEW }).await?;
        if first.joined.len() != (Features::BYTES + query.len()) * first.count as usize {
            return Err(stale("the model now gives another size".into()));
        }
        let likely = match is_large {
            true => Some(store.likely_vectors(namespace, query.clone(), SHORTLIST).await?),
            false => None,
        };
        blocking(move || Ok(nearest(&query, likely.as_ref().unwrap_or(&first), &first))).await
    }

    /// Embeds the `written` newest entries, and a batch of any that earlier writes left without.
    pub(crate) async fn embed_latest(&self, written: usize) -> Result<()> {
        let Some(embedder) = &self.embedder else { return Ok(()) };
        let totals = self.store.totals(&self.namespace).await?;
        if totals.vectors == 0 || totals.vector_model.as_deref() == Some(embedder.name()) {
            let missing = totals.entries.saturating_sub(totals.vectors) as usize;
            self.embed_missing(embedder, missing.min(written + BATCH as usize)).await?;
        }
        Ok(())
    }

    pub(crate) async fn rebuild_vectors(&self) -> Result<usize> {
        let embedder = self.embedder.as_ref().ok_or(Cause::NoEmbedder)?;
        if self.store.totals(&self.namespace).await?.entries == 0 {
            return Ok(0);
        }
        // A model that is down must not cost the vectors that there are.
        embed(embedder, &["ready"]).await?;
        self.store.clear_vectors(&self.namespace).await?;
        self.embed_missing(embedder, usize::MAX).await
    }

    async fn embed_missing(&self, embedder: &Embedder, most: usize) -> Result<usize> {
        let mut done = 0;
        let mut before = u32::MAX;
        while done < most {
            let limit = (most - done).min(BATCH as usize) as u32;
            let rows = self.of_all_folders().rows(Select::Unembedded { before, limit }).await?;
            let Some(oldest) = rows.last() else { break };
            before = oldest.tick;
            let texts: Vec<&str> = rows.iter().map(|row| row.entry.text.as_str()).collect();
            let vectors = embed(embedder, &texts).await?;
            let new = rows.iter().zip(vectors).map(|(row, v)| (row.tick, encode(row, &v)));
            self.store.put_vectors(&self.namespace, embedder.name().into(), new.collect()).await?;
            done += rows.len();
        }
        Ok(done)
    }
}

fn stale(why: String) -> MemoryError {
    Cause::StaleVectors(format!("{why}; {REBUILD}")).into()
}

/// A vector of length one for each text.
async fn embed(embedder: &Embedder, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
    let texts: Vec<&str> = texts.iter().map(|text| prefix_within(text, MAX_TOKENS)).collect();
    let vectors = embedder.embed(&texts).await;
    Ok(vectors.map_err(|e| Cause::Embedder(e.to_string()))?.into_iter().map(unit).collect())
}

fn encode(row: &StoredEntry, vector: &[f32]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(Features::BYTES + vector.len());
    Indexed::new(&row.entry, row.tick, row.position).features.encode(&mut bytes);
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
    bytes.extend(vector.iter().map(|x| ((x / largest * 127.0).round() as i8).cast_unsigned()));
    bytes
}

/// Similarity is the cosine about the mean of `sample`, which takes out what all texts have in common
/// for the model.
fn nearest(query: &[f32], among: &Vectors, sample: &Vectors) -> Vec<(Features, f32)> {
    let size = Features::BYTES + query.len();
    let mut mean = vec![0.0; query.len()];
    for (_, bytes) in split(sample, size) {
        for (sum, x) in mean.iter_mut().zip(unit(widen(bytes).collect())) {
            *sum += x / (sample.count as f32 + MEAN_DAMPING);
        }
    }
    let query = unit(query.iter().zip(&mean).map(|(x, mean)| x - mean).collect());
    let (query_mean, mean_mean) = (dot(&query, &mean), dot(&mean, &mean));
    let mut nearest = Vec::new();
    let mut vector = Vec::new();
    for (features, bytes) in split(among, size) {
        vector.clear();
        vector.extend(widen(bytes));
        let length = dot(&vector, &vector).sqrt();
        let distance = (1.0 - 2.0 * dot(&vector, &mean) / length + mean_mean).sqrt();
        let similarity = (dot(&vector, &query) / length - query_mean) / distance;
        if similarity > FLOOR {
            nearest.push((Features::decode(features), similarity - FLOOR));
        }
    }
    nearest.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.tick.cmp(&b.0.tick)));
    nearest.truncate(NEAREST);
    nearest
}

fn split(vectors: &Vectors, size: usize) -> impl Iterator<Item = (&[u8; Features::BYTES], &[u8])> {
    vectors.joined.chunks_exact(size).filter_map(<[u8]>::split_first_chunk)
}

fn widen(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.iter().map(|byte| f32::from(byte.cast_signed()))
}

fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|x| *x /= length);
    vector
}

/// Sums in separate lanes, which lets the compiler use SIMD.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    lanes.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
