//! An HNSW index over a namespace's signs, where PostgreSQL has the extension pgvector. Without it,
//! the signs are scanned as in SQLite.

use taskloom_database::{Dialect, Fallible, values};

use super::Namespace;

impl Namespace<'_> {
    /// Makes the index, if the extension is installed and the index is not.
    pub(super) fn index_signs(&self, dimensions: usize) -> Fallible<()> {
        let Some(schema) = self.pgvector_schema()? else { return Ok(()) };
        if self.has_sign_index()? {
            return Ok(());
        }
        self.db.script(&format!(
            "CREATE INDEX signs_of_{ns} ON vectors
             USING hnsw ((signs::bit({dimensions})) {schema}.bit_hamming_ops) WHERE ns = {ns}",
            ns = self.ns
        ))
    }

    /// Another model's vectors may have another size.
    pub(super) fn drop_sign_index(&self) -> Fallible<()> {
        if self.has_sign_index()? {
            self.db.script(&format!("DROP INDEX signs_of_{}", self.ns))
        } else {
            Ok(())
        }
    }

    /// The statement that gives the vectors nearest to the bits in its parameter, if there is an index.
    /// It gives none if over three quarters of what it finds tie for last place: among many duplicates,
    /// the index loses its way, and may find one near vector and miss another.
    pub(super) fn nearest_by_index(
        &self,
        dimensions: usize,
        count: usize,
    ) -> Fallible<Option<String>> {
        let schema = if self.has_sign_index()? { self.pgvector_schema()? } else { None };
        let Some(schema) = schema else { return Ok(None) };
        // The index gives no more rows than it has looked at, and the planner takes that for costly.
        self.db
            .script(&format!("SET LOCAL hnsw.ef_search = {count}; SET LOCAL enable_sort = off"))?;
        Ok(Some(format!(
            "WITH nearest AS MATERIALIZED (
                 SELECT bytes, signs::bit({dimensions}) OPERATOR({schema}.<~>)
                     (SELECT convert_from(?, 'UTF8')::bit({dimensions})) AS distance
                 FROM vectors WHERE ns = {} ORDER BY distance LIMIT {count})
             SELECT bytes FROM nearest
             WHERE (SELECT 4 * count(*) FROM nearest WHERE distance < (SELECT max(distance) FROM nearest))
                 >= (SELECT count(*) FROM nearest)",
            self.ns
        )))
    }

    fn has_sign_index(&self) -> Fallible<bool> {
        let sql = format!("SELECT 1 WHERE to_regclass('signs_of_{}') IS NOT NULL", self.ns);
        Ok(self.db.dialect() == Dialect::Postgres && self.db.execute(&sql, values![])? > 0)
    }

    /// Quoted for SQL. Versions before 0.7 cannot index bits.
    fn pgvector_schema(&self) -> Fallible<Option<String>> {
        if self.db.dialect() != Dialect::Postgres {
            return Ok(None);
        }
        let sql = "SELECT convert_to(opcnamespace::regnamespace::text, 'UTF8') FROM pg_opclass
                   WHERE opcname = 'bit_hamming_ops' AND has_schema_privilege(opcnamespace, 'USAGE') LIMIT 1";
        self.db.query_one(sql, values![], |row| row.text(0))
    }
}
