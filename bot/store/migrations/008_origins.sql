ALTER TABLE calls ADD COLUMN addresses TEXT NOT NULL DEFAULT '[]';

CREATE TABLE addresses (
    person BIGINT NOT NULL,
    digest TEXT NOT NULL,
    origin TEXT NOT NULL,
    chat TEXT NOT NULL,
    seen_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (person, digest, origin, chat)
);
CREATE INDEX addresses_by_chat ON addresses (chat);
CREATE INDEX addresses_by_age ON addresses (seen_at);
