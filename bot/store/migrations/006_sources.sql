ALTER TABLE messages ADD COLUMN requester BIGINT;

ALTER TABLE conversations ADD COLUMN new_after BIGINT NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN cleared_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN cleared_for BIGINT NOT NULL DEFAULT 0;
UPDATE conversations SET new_after = starts_after;

ALTER TABLE calls ADD COLUMN sources TEXT NOT NULL DEFAULT '[]';
ALTER TABLE calls ADD COLUMN read_by TEXT NOT NULL DEFAULT '[]';

ALTER TABLE grants ADD COLUMN despite_untrusted INTEGER NOT NULL DEFAULT 0;
