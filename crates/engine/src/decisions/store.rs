//! Where decisions are kept: beside the journal, in tables of their own.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use taskloom_database::{
    Access, Database, DatabaseError, Fallible, Migration, Row, Schema, Tables, Value, values,
};
use taskloom_protocol::{Digest, Fingerprint};

use super::CellDecision;
use crate::history::folder_id;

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
/// More of a column's quotes find no better passages.
const EXAMPLES: u32 = 5;

type Result<T> = std::result::Result<T, DatabaseError>;

/// The decisions of all folders.
#[derive(Clone)]
pub(crate) struct DecisionStore(Tables);

/// The decisions of one folder, which is known by its path or, once renamed, by its id.
#[derive(Clone)]
pub(crate) struct FolderDecisions {
    tables: Tables,
    folder: Folder,
    neighbours: Arc<Neighbours>,
    /// Where a forecast puts what a run would store.
    unsaved: Option<Arc<Mutex<Vec<CellDecision>>>>,
}

#[derive(Clone)]
struct Folder {
    path: String,
    id: Option<String>,
}

/// The folders beside one. If one of them had its name before, it took its decisions along.
struct Neighbours {
    parent: Option<PathBuf>,
    ids: OnceLock<HashSet<String>>,
}

impl Neighbours {
    fn include(&self, id: &str) -> bool {
        let list = || {
            let entries = self.parent.iter().flat_map(std::fs::read_dir).flatten().flatten();
            entries.filter_map(|entry| folder_id(&entry.path())).collect()
        };
        self.ids.get_or_init(list).contains(id)
    }
}

impl DecisionStore {
    pub(crate) fn new(database: &Database) -> Self {
        Self(Tables::new(database, &SCHEMA))
    }

    pub(crate) fn in_folder(&self, path: &Path, id: Option<String>) -> FolderDecisions {
        let parent = path.parent().map(Path::to_owned);
        let neighbours = Arc::new(Neighbours { parent, ids: OnceLock::new() });
        let path = Digest::of(path.as_os_str().as_encoded_bytes()).to_string();
        FolderDecisions {
            tables: self.0.clone(),
            folder: Folder { path, id },
            neighbours,
            unsaved: None,
        }
    }

    /// All of them, oldest first.
    pub(crate) async fn all(&self) -> Result<Vec<CellDecision>> {
        Ok(self.with_folders().await?.into_iter().map(|(_, decision)| decision).collect())
    }

    pub(crate) async fn delete(&self, ids: Vec<Digest>) -> Result<()> {
        replace(&self.0, ids, Vec::new()).await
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
        let read = |row: &dyn Row| {
            let folder =
                Folder { path: row.text(1)?, id: row.optional(2, |row, column| row.text(column))? };
            Ok((folder, decision_in(row)?))
        };
        let sql = "SELECT body, folder, folder_id FROM decisions ORDER BY time_ms, id";
        self.0.autocommit(Access::Read, move |db| db.query(sql, values![], read)).await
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
        let rest =
            "AND (document_bytes = ?3 OR document_text = ?4 OR item = ?5) ORDER BY time_ms, id";
        let keys =
            vec![Some(document.bytes.clone()), document.text.clone(), Some(Digest::of(path))];
        let mut found = self.select(rest.into(), keys).await?;
        if let Some(unsaved) = &self.unsaved {
            let is_of_it =
                |it: &&CellDecision| it.document.is_same(document) || it.read.item == path;
            found.extend(unsaved.lock().iter().filter(is_of_it).cloned());
        }
        Ok(found)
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
        let (folder, neighbours) = (self.folder.clone(), Arc::clone(&self.neighbours));
        let sql = format!("SELECT body, folder_id FROM decisions WHERE {IN_FOLDER} {rest}");
        let select = move |db: &dyn taskloom_database::Sql| {
            let mut values = values![&folder.path, folder.id.as_ref()];
            values.extend(keys.iter().map(|key| Value::from(key.as_ref().map(Digest::as_str))));
            let if_own = |row: &dyn Row| {
                let id = row.optional(1, |row, column| row.text(column))?;
                let has_left = id != folder.id && id.is_some_and(|id| neighbours.include(&id));
                (!has_left).then(|| decision_in(row)).transpose()
            };
            Ok(db.query(&sql, values, if_own)?.into_iter().flatten().collect())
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

fn decision_in(row: &dyn Row) -> Fallible<CellDecision> {
    Ok(serde_json::from_slice(&row.bytes(0)?)?)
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
    [document.bytes.clone(), Digest::of(path)].into_iter().chain(document.text.clone())
}
