-- One row. Money is in billionths of a US dollar.
CREATE TABLE spending (
    tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    max_tokens BIGINT,
    max_cost BIGINT
);

INSERT INTO spending VALUES (0, 0, NULL, NULL);
