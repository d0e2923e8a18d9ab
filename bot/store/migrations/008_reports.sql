ALTER TABLE messages ADD COLUMN run TEXT NOT NULL DEFAULT '';
CREATE INDEX messages_by_context ON messages (chat, run, id);
ALTER TABLE inbox ADD COLUMN task TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN report BIGINT NOT NULL DEFAULT 0;

CREATE TABLE rings (
    id TEXT PRIMARY KEY,
    chat TEXT NOT NULL,
    owner BIGINT NOT NULL,
    text TEXT NOT NULL,
    shown TEXT NOT NULL,
    untrusted TEXT NOT NULL,
    rang_at DOUBLE PRECISION NOT NULL,
    answer TEXT NOT NULL,
    is_news INTEGER NOT NULL
);
CREATE INDEX rings_by_chat ON rings (chat, rang_at);
CREATE INDEX rings_by_age ON rings (rang_at);
ALTER TABLE conversations ADD COLUMN has_rung INTEGER NOT NULL DEFAULT 0;
