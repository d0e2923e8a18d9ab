-- Other agents. The thread of an agent's calls is written "PERSON@AGENT" in a chat's place.

CREATE TABLE tokens (
    agent TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    made_at DOUBLE PRECISION NOT NULL
);

ALTER TABLE calls ADD COLUMN caller_runs INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN due_at DOUBLE PRECISION;
ALTER TABLE calls ADD COLUMN uncollected INTEGER NOT NULL DEFAULT 0;
CREATE INDEX calls_by_due ON calls (due_at) WHERE due_at > 0 AND state IN ('approved', 'running');
CREATE INDEX calls_uncollected ON calls (chat, slot) WHERE uncollected = 1;
CREATE INDEX calls_of_callers ON calls (started_at, tool) WHERE caller_runs = 1;
CREATE INDEX calls_unanswered ON calls (chat, asked_at) WHERE asked_at > 0 AND decided_by IS NULL;
