CREATE TABLE erasures (
    id {serial},
    chat TEXT,
    asked_by BIGINT,
    messages_until BIGINT NOT NULL,
    cutoff DOUBLE PRECISION NOT NULL,
    has_erased INTEGER NOT NULL,
    was_delayed INTEGER NOT NULL
);

ALTER TABLE outbox ADD COLUMN spooled TEXT NOT NULL DEFAULT '';
