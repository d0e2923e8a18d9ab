ALTER TABLE calls ADD COLUMN given TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN decimals TEXT NOT NULL DEFAULT '[]';

ALTER TABLE calls RENAME COLUMN exposures TO times_exposed;
ALTER TABLE conversations RENAME COLUMN exposures TO times_exposed;
ALTER TABLE grants RENAME COLUMN exposures TO times_exposed;

CREATE TABLE errands (
    id {serial},
    chat TEXT NOT NULL,
    person BIGINT NOT NULL,
    kind TEXT NOT NULL,
    words TEXT NOT NULL,
    tapped BIGINT
);
