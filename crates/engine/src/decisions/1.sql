-- Names and paths are digests here, and whole in `body`.
CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    folder_id TEXT,
    document_bytes TEXT NOT NULL,
    document_text TEXT,
    item TEXT NOT NULL,
    -- The column's name, if the decision has a quote.
    example_of TEXT,
    time_ms BIGINT NOT NULL,
    body TEXT NOT NULL
);

CREATE INDEX decisions_by_bytes ON decisions (document_bytes);
CREATE INDEX decisions_by_text ON decisions (document_text);
CREATE INDEX decisions_by_item ON decisions (item);
CREATE INDEX decisions_by_example ON decisions (example_of, time_ms);
