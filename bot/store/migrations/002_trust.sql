CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    chat TEXT NOT NULL,
    requester BIGINT NOT NULL,
    tool TEXT NOT NULL,
    rule TEXT NOT NULL,
    exposures INTEGER NOT NULL,
    given_by BIGINT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX grants_by_chat ON grants (chat);

CREATE TABLE links (
    chat TEXT NOT NULL,
    person BIGINT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (chat, person, digest)
);
