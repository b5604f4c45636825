-- A row with a pack stands for all the rows since the one before it.
ALTER TABLE log ADD COLUMN pack BLOB;

-- Where the packs are that hold a scope's records.
CREATE TABLE packed_scopes (
    run INTEGER NOT NULL,
    scope TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (run, scope, position)
) WITHOUT ROWID;
