ALTER TABLE calls ADD COLUMN in_person INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN receipt TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN changes TEXT NOT NULL DEFAULT '[]';
ALTER TABLE calls ADD COLUMN task_changes TEXT NOT NULL DEFAULT '[]';
CREATE INDEX calls_owed_a_receipt ON calls (chat) WHERE receipt = 'due';
CREATE INDEX calls_that_acted ON calls (chat, started_at) WHERE effects = 1;

ALTER TABLE conversations ADD COLUMN owes_receipt INTEGER NOT NULL DEFAULT 0;
