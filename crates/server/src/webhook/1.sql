-- The runs whose stops the webhook is yet to hear of.
CREATE TABLE outbox (
    run TEXT PRIMARY KEY,
    -- The position in the run's log up to which it has heard.
    told BIGINT NOT NULL,
    -- Raised each time that the run is set going, so that an earlier end does not remove the row.
    starts BIGINT NOT NULL
);
