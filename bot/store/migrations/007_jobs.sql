ALTER TABLE outbox ADD COLUMN priority INTEGER NOT NULL DEFAULT 0;
CREATE INDEX outbox_by_priority ON outbox (chat, priority DESC, id);
ALTER TABLE tasks ADD COLUMN set_at DOUBLE PRECISION NOT NULL DEFAULT 0;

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
