ALTER TABLE entries ADD COLUMN folder TEXT; -- null for an entry that all folders share
ALTER TABLE entries ADD COLUMN overrides TEXT; -- a JSON array of ids, or null for none

CREATE INDEX overriding_entries ON entries (ns, tick) WHERE overrides IS NOT NULL;
CREATE INDEX entries_by_run ON entries (ns, run, tick) WHERE run IS NOT NULL;

-- The runs whose entries still wait for their folder, which only the journal knows.
CREATE TABLE unplaced_runs (run TEXT NOT NULL) STRICT;
INSERT INTO unplaced_runs
SELECT DISTINCT run FROM entries JOIN namespaces USING (ns) WHERE name = 'default' AND run IS NOT NULL;

-- Where each working folder was last seen. Its identity stays the same when it is renamed.
CREATE TABLE folders (
    ns INTEGER NOT NULL,
    identity TEXT NOT NULL,
    path TEXT NOT NULL,
    UNIQUE (ns, identity)
) STRICT;
