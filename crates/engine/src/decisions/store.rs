//! Where decisions are kept: beside the journal, in tables of their own.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use taskloom_database::{
    Access, Database, DatabaseError, Fallible, Migration, Row, Schema, Tables, Value, values,
};
use taskloom_protocol::{Digest, Fingerprint};

use super::CellDecision;

static SCHEMA: Schema = Schema {
    name: "decisions",
    secure_delete: true,
    migrations: &[Migration {
        sqlite: include_str!("1.sql"),
        postgres: include_str!("1.sql"),
        convert: None,
    }],
};

const IN_FOLDER: &str = "(folder = ?1 OR folder_id = ?2)";
const OF_DOCUMENT: &str =
    "AND (document_bytes = ?3 OR document_text = ?4 OR item = ?5) ORDER BY time_ms, id";
/// More of a column's quotes find no better passages.
const EXAMPLES: u32 = 5;

type Result<T> = std::result::Result<T, DatabaseError>;

/// The decisions of all folders.
#[derive(Clone)]
pub(crate) struct DecisionStore(Tables);

/// The decisions of one folder, which is known by its id, or by its path if it has none.
#[derive(Clone)]
pub(crate) struct FolderDecisions {
    tables: Tables,
    folder: Folder,
    /// Where a forecast puts what a run would store.
    unsaved: Option<Arc<Mutex<Vec<CellDecision>>>>,
}

#[derive(Clone, PartialEq)]
struct Folder {
    /// A digest. It is empty once another folder has taken the path.
    path: String,
    id: Option<String>,
}

impl Folder {
    /// Whether this one only had the path of `other` before it.
    fn is_predecessor_of(&self, other: &Self) -> bool {
        self.id.is_some() && other.id.is_some() && self.id != other.id
    }

    fn without_path(self) -> Self {
        Self { path: String::new(), ..self }
    }
}

impl DecisionStore {
    pub(crate) fn new(database: &Database) -> Self {
        Self(Tables::new(database, &SCHEMA))
    }

    pub(crate) fn in_folder(&self, path: &Path, id: Option<String>) -> FolderDecisions {
        let path = Digest::of(path.as_os_str().as_encoded_bytes()).to_string();
        FolderDecisions { tables: self.0.clone(), folder: Folder { path, id }, unsaved: None }
    }

    /// All of them, oldest first.
    pub(crate) async fn all(&self) -> Result<Vec<CellDecision>> {
        Ok(self.with_folders().await?.into_iter().map(|(_, decision)| decision).collect())
    }

    pub(crate) async fn delete(&self, ids: Vec<Digest>) -> Result<()> {
        replace(&self.0, ids, Vec::new()).await?;
        self.0.scrub("decisions").await
    }

    /// Copies those that `other` lacks, and counts them.
    pub(crate) async fn copy_to(&self, other: &Self) -> Result<usize> {
        let known = BTreeSet::from_iter(other.all().await?.into_iter().map(|it| it.id));
        let mut new = self.with_folders().await?;
        new.retain(|(_, decision)| !known.contains(&decision.id));
        let count = new.len();
        replace(&other.0, Vec::new(), new).await.map(|()| count)
    }

    async fn with_folders(&self) -> Result<Vec<(Folder, CellDecision)>> {
        let sql = "SELECT body, folder, folder_id FROM decisions ORDER BY time_ms, id";
        self.0.autocommit(Access::Read, move |db| db.query(sql, values![], decision_in)).await
    }
}

impl FolderDecisions {
    /// The same for a forecast, which stores nothing.
    pub(crate) fn unsaved(self) -> Self {
        Self { unsaved: Some(Arc::default()), ..self }
    }

    pub(crate) fn is_forecast(&self) -> bool {
        self.unsaved.is_some()
    }

    /// All of them, oldest first.
    pub(crate) async fn all(&self) -> Result<Vec<CellDecision>> {
        let mut all = self.select("ORDER BY time_ms, id".into(), Vec::new()).await?;
        all.extend(self.unsaved.iter().flat_map(|it| it.lock().clone()));
        Ok(all)
    }

    /// Those that were made on this content or at this path, oldest first.
    pub(crate) async fn of_document(
        &self,
        document: &Fingerprint,
        path: &str,
    ) -> Result<Vec<CellDecision>> {
        let mut found = self.select(OF_DOCUMENT.into(), keys_of(document, path)).await?;
        if let Some(unsaved) = &self.unsaved {
            let is_of_it =
                |it: &&CellDecision| it.document.is_same(document) || it.read.item == path;
            let unsaved = Vec::from_iter(unsaved.lock().iter().filter(is_of_it).cloned());
            found.retain(|it| unsaved.iter().all(|newer| newer.id != it.id));
            found.extend(unsaved);
        }
        Ok(found)
    }

    /// Files the decisions on this content under its present folder and path, so that they are found if
    /// it changes. A folder that takes another's place, as a restored copy does, gets copies of them.
    pub(crate) async fn take_along(&self, document: &Fingerprint, path: &str) -> Result<()> {
        let found = self.with_predecessors(OF_DOCUMENT.into(), keys_of(document, path)).await?;
        let (mut left, mut taken) = (Vec::new(), Vec::new());
        for (folder, mut decision) in found {
            let is_in_place = folder == self.folder && decision.read.item == path;
            if is_in_place || !decision.document.is_same(document) {
                continue;
            }
            if folder.is_predecessor_of(&self.folder) {
                left.push((folder.without_path(), decision.clone()));
                decision.id = Digest::of_serialized(&(&decision.id, &self.folder.id));
            }
            decision.read = decision.read.of_copy(path);
            taken.push(decision);
        }
        if self.is_forecast() {
            return self.replace(Vec::new(), taken).await;
        }
        left.extend(taken.into_iter().map(|it| (self.folder.clone(), it)));
        replace(&self.tables, Vec::new(), left).await
    }

    /// Gives up what it might still [take along](Self::take_along) of the document at `path`, or of any.
    pub(crate) async fn disinherit(&self, path: Option<&str>) -> Result<()> {
        let found = self.with_predecessors(String::new(), Vec::new()).await?.into_iter();
        let others = found.filter(|(folder, it)| {
            folder.is_predecessor_of(&self.folder) && path.is_none_or(|path| it.read.item == path)
        });
        let others = others.map(|(folder, it)| (folder.without_path(), it));
        replace(&self.tables, Vec::new(), others.collect()).await
    }

    /// The latest quotes that people accepted for a column of this name.
    pub(crate) async fn examples(&self, column: &str) -> Result<Vec<String>> {
        let rest = format!("AND example_of = ?3 ORDER BY time_ms DESC, id LIMIT {EXAMPLES}");
        let found = self.select(rest, vec![Some(Digest::of(column))]).await?;
        Ok(found.into_iter().filter_map(|decision| decision.quote).collect())
    }

    /// Deletes the `old` ones and stores the `new`, all or none.
    pub(crate) async fn replace(&self, old: Vec<Digest>, new: Vec<CellDecision>) -> Result<()> {
        if let Some(unsaved) = &self.unsaved {
            unsaved.lock().extend(new);
            return Ok(());
        }
        replace(&self.tables, old, new.into_iter().map(|it| (self.folder.clone(), it)).collect())
            .await
    }

    async fn select(&self, rest: String, keys: Vec<Option<Digest>>) -> Result<Vec<CellDecision>> {
        let mut found = self.with_predecessors(rest, keys).await?;
        found.retain(|(folder, _)| !folder.is_predecessor_of(&self.folder));
        Ok(found.into_iter().map(|(_, decision)| decision).collect())
    }

    async fn with_predecessors(
        &self,
        rest: String,
        keys: Vec<Option<Digest>>,
    ) -> Result<Vec<(Folder, CellDecision)>> {
        let folder = self.folder.clone();
        let sql = format!("SELECT body, folder, folder_id FROM decisions WHERE {IN_FOLDER} {rest}");
        let select = move |db: &dyn taskloom_database::Sql| {
            let mut values = values![&folder.path, folder.id.as_ref()];
            values.extend(keys.iter().map(|key| Value::from(key.as_ref().map(Digest::as_str))));
            db.query(&sql, values, decision_in)
        };
        self.tables.autocommit(Access::Read, select).await
    }
}

async fn replace(
    tables: &Tables,
    old: Vec<Digest>,
    new: Vec<(Folder, CellDecision)>,
) -> Result<()> {
    if old.is_empty() && new.is_empty() {
        return Ok(());
    }
    let write = move |db: &dyn taskloom_database::Sql| {
        let ids = old.iter().chain(new.iter().map(|(_, decision)| &decision.id));
        db.execute_each("DELETE FROM decisions WHERE id = ?", ids.map(|id| values![id.as_str()]))?;
        for (folder, decision) in &new {
            let CellDecision { id, document, read, quote, time_ms, .. } = decision;
            let (item, body) = (Digest::of(&read.item), serde_json::to_string(decision)?);
            let example_of = quote.as_ref().map(|_| Digest::of(&read.column));
            let row = values![
                id.as_str(),
                &folder.path,
                folder.id.as_ref(),
                document.bytes.as_str(),
                document.text.as_ref().map(Digest::as_str),
                item.as_str(),
                example_of.as_ref().map(Digest::as_str),
                *time_ms,
                &body
            ];
            db.execute("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    };
    tables.transaction(Access::SyncedWrite, write).await
}

fn decision_in(row: &dyn Row) -> Fallible<(Folder, CellDecision)> {
    let id = row.optional(2, |row, column| row.text(column))?;
    Ok((Folder { path: row.text(1)?, id }, serde_json::from_slice(&row.bytes(0)?)?))
}

/// The values that [`OF_DOCUMENT`] takes.
fn keys_of(document: &Fingerprint, path: &str) -> Vec<Option<Digest>> {
    vec![Some(document.bytes.clone()), document.text.clone(), Some(Digest::of(path))]
}

/// A folder's decisions in memory, for going through all the documents of a table.
pub(crate) struct DecisionIndex {
    decisions: Vec<CellDecision>,
    positions: HashMap<Digest, Vec<usize>>,
}

impl DecisionIndex {
    pub(crate) fn new(decisions: Vec<CellDecision>) -> Self {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (position, decision) in decisions.iter().enumerate() {
            keys(&decision.document, &decision.read.item)
                .for_each(|key| positions.entry(key).or_default().push(position));
        }
        Self { decisions, positions }
    }

    /// As [`FolderDecisions::of_document`].
    pub(crate) fn of_document(&self, document: &Fingerprint, path: &str) -> Vec<CellDecision> {
        let found = keys(document, path).filter_map(|key| self.positions.get(&key)).flatten();
        BTreeSet::from_iter(found)
            .into_iter()
            .map(|&position| self.decisions[position].clone())
            .collect()
    }
}

fn keys(document: &Fingerprint, path: &str) -> impl Iterator<Item = Digest> {
    keys_of(document, path).into_iter().flatten()
}
