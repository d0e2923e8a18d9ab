ALTER TABLE messages ADD COLUMN requester BIGINT;

ALTER TABLE conversations ADD COLUMN new_after BIGINT NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN cleared_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN cleared_for BIGINT NOT NULL DEFAULT 0;
UPDATE conversations SET new_after = starts_after;

ALTER TABLE calls ADD COLUMN sources TEXT NOT NULL DEFAULT '[]';
ALTER TABLE calls ADD COLUMN read_by TEXT NOT NULL DEFAULT '[]';

ALTER TABLE grants ADD COLUMN despite_untrusted INTEGER NOT NULL DEFAULT 0;

ALTER TABLE calls ADD COLUMN in_person INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN receipt TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN changes TEXT NOT NULL DEFAULT '[]';
ALTER TABLE calls ADD COLUMN task_changes TEXT NOT NULL DEFAULT '[]';
CREATE INDEX calls_owed_a_receipt ON calls (chat) WHERE receipt = 'due';
CREATE INDEX calls_that_acted ON calls (chat, started_at) WHERE effects = 1;

ALTER TABLE conversations ADD COLUMN owes_receipt INTEGER NOT NULL DEFAULT 0;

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

ALTER TABLE cards ADD COLUMN plan TEXT NOT NULL DEFAULT '';
ALTER TABLE cards ADD COLUMN attached INTEGER NOT NULL DEFAULT 0;
CREATE INDEX cards_by_plan ON cards (plan);

ALTER TABLE calls ADD COLUMN deferred INTEGER NOT NULL DEFAULT 0;

ALTER TABLE outbox ADD COLUMN silent INTEGER NOT NULL DEFAULT 0;
