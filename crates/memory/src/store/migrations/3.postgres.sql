ALTER TABLE entries ADD COLUMN folder bytea, ADD COLUMN overrides bytea;

CREATE INDEX overriding_entries ON entries (ns) WHERE overrides IS NOT NULL;
CREATE INDEX entries_by_run ON entries (sha256(run), ns) WHERE run IS NOT NULL;

CREATE TABLE unplaced_runs (run bytea NOT NULL);
INSERT INTO unplaced_runs
SELECT DISTINCT run FROM entries JOIN namespaces USING (ns) WHERE name = 'default' AND run IS NOT NULL;

CREATE TABLE folders (
    ns bigint NOT NULL,
    identity bytea NOT NULL,
    path bytea NOT NULL,
    UNIQUE (ns, identity)
);
