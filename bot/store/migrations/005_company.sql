ALTER TABLE calls ADD COLUMN amounts TEXT NOT NULL DEFAULT '{{}}';
ALTER TABLE calls ADD COLUMN review_at DOUBLE PRECISION;
CREATE INDEX calls_by_review ON calls (review_at) WHERE state = 'pending';
CREATE INDEX calls_by_tool ON calls (tool, started_at);

ALTER TABLE cards ADD COLUMN shared INTEGER NOT NULL DEFAULT 0;

ALTER TABLE inbox ADD COLUMN typed TEXT NOT NULL DEFAULT '';
ALTER TABLE inbox ADD COLUMN replayed INTEGER NOT NULL DEFAULT 0;

ALTER TABLE messages ADD COLUMN typed TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN turn TEXT NOT NULL DEFAULT '';

ALTER TABLE outbox ADD COLUMN under BIGINT;
ALTER TABLE outbox ADD COLUMN question TEXT NOT NULL DEFAULT '';

CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    call TEXT NOT NULL,
    card TEXT NOT NULL,
    asker BIGINT NOT NULL,
    chat TEXT NOT NULL,
    message BIGINT
);
CREATE INDEX questions_by_call ON questions (call);
CREATE INDEX questions_by_message ON questions (chat, message);
