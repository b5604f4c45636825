//! Entries name their folder by its path. They follow the folder when that is renamed, and do not pass to
//! another folder that takes its name.

use taskloom_database::{Access, Fallible, values};

use super::{Namespace, Result, Select, Store};

impl Store {
    /// Notes that the folder with this `identity` is at `path` now.
    pub async fn locate_folder(&self, namespace: &str, identity: &str, path: &str) -> Result<()> {
        let (identity, path) = (identity.to_owned(), path.to_owned());
        let sought = identity.clone();
        let known = self.within(namespace, Access::Read, move |it| it.path_of(&sought)).await?;
        if known.as_ref() == Some(&path) {
            return Ok(());
        }
        self.place_entries().await?;
        self.within(namespace, Access::Write, move |it| it.locate(&identity, &path)).await
    }
}

impl Namespace<'_> {
    fn path_of(&self, identity: &str) -> Fallible<Option<String>> {
        let sql = "SELECT path FROM folders WHERE ns = ? AND identity = ?";
        self.db.query_one(sql, values![self.ns, identity], |row| row.text(0))
    }

    fn locate(&self, identity: &str, path: &str) -> Fallible<()> {
        let sql = "SELECT identity FROM folders WHERE ns = ? AND path = ? AND identity <> ?";
        for former in self.db.query(sql, values![self.ns, path, identity], |row| row.text(0))? {
            // They wait under this name until a run works in their folder again.
            self.move_folder(&former, &format!("{path} (former folder {former})"))?;
        }
        self.move_folder(identity, path)
    }

    fn move_folder(&self, identity: &str, to: &str) -> Fallible<()> {
        if let Some(from) = self.path_of(identity)?.filter(|from| from != to) {
            self.move_entries(&from, to)?;
        }
        let sql = "INSERT INTO folders VALUES (?, ?, ?)
                   ON CONFLICT (ns, identity) DO UPDATE SET path = excluded.path";
        self.db.execute(sql, values![self.ns, identity, to]).map(drop)
    }

    fn move_entries(&self, from: &str, to: &str) -> Fallible<()> {
        let rows = self.rows(&Select::All)?.into_iter();
        for mut row in rows.filter(|row| row.entry.folder.as_deref() == Some(from)) {
            let entry = &mut row.entry;
            entry.folder = Some(to.into());
            for origin in entry.origins.iter_mut().filter(|it| it.folder.as_os_str() == from) {
                origin.folder = to.into();
            }
            self.set_origins(&entry.id, &entry.origins)?;
            let twin = self.duplicate(entry, &entry.fingerprint_in_folder())?;
            self.set_folder(&row, twin.as_ref())?;
        }
        Ok(())
    }
}
