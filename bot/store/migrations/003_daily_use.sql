CREATE TABLE memories (
    id {serial},
    chat TEXT NOT NULL,
    author BIGINT NOT NULL,
    text TEXT NOT NULL,
    untrusted TEXT NOT NULL
);
CREATE INDEX memories_by_chat ON memories (chat, id);

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    chat TEXT NOT NULL,
    owner BIGINT NOT NULL,
    text TEXT NOT NULL,
    acts INTEGER NOT NULL,
    cron TEXT NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    untrusted TEXT NOT NULL
);
CREATE INDEX tasks_by_time ON tasks (due_at);

CREATE TABLE usage (
    day TEXT NOT NULL,
    person BIGINT NOT NULL,
    chat TEXT NOT NULL,
    model TEXT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    PRIMARY KEY (day, person, chat, model)
);

{search_index};
