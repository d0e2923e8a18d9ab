-- Names in braces are filled in by the dialect. Times are seconds since the epoch.
-- A chat is written "ID", or "ID:TOPIC". Lists and objects are JSON text.

CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE updates (id BIGINT PRIMARY KEY, received_at DOUBLE PRECISION NOT NULL);
CREATE INDEX updates_by_age ON updates (received_at);

CREATE TABLE people (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    language TEXT NOT NULL,
    timezone TEXT NOT NULL
);

CREATE TABLE conversations (
    chat TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    turn TEXT NOT NULL,
    requester BIGINT NOT NULL,
    steps INTEGER NOT NULL,
    starts_after BIGINT NOT NULL,
    shortened_until BIGINT NOT NULL,
    summary TEXT NOT NULL,
    exposure TEXT NOT NULL,
    exposures INTEGER NOT NULL,
    speakers TEXT NOT NULL,
    model TEXT NOT NULL,
    loaded_tools TEXT NOT NULL
);
CREATE INDEX conversations_in_a_turn ON conversations (chat) WHERE turn <> '';

CREATE TABLE inbox (
    id {serial},
    chat TEXT NOT NULL,
    sender BIGINT NOT NULL,
    text TEXT NOT NULL,
    links TEXT NOT NULL,
    attachments TEXT NOT NULL,
    images TEXT NOT NULL,
    untrusted TEXT NOT NULL,
    ready_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX inbox_by_chat ON inbox (chat, id);

CREATE TABLE messages (
    id {serial},
    chat TEXT NOT NULL,
    role TEXT NOT NULL,
    sender BIGINT,
    text TEXT NOT NULL,
    details TEXT NOT NULL,
    untrusted TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX messages_by_chat ON messages (chat, id);

CREATE TABLE calls (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    chat TEXT NOT NULL,
    turn TEXT NOT NULL,
    reply BIGINT NOT NULL,
    position INTEGER NOT NULL,
    slot TEXT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    requester BIGINT NOT NULL,
    editors TEXT NOT NULL,
    exposure TEXT NOT NULL,
    exposures INTEGER NOT NULL,
    state TEXT NOT NULL,
    effects INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    preview TEXT,
    votes TEXT NOT NULL,
    decided_by BIGINT,
    ending TEXT NOT NULL,
    result TEXT NOT NULL,
    untrusted INTEGER NOT NULL,
    report TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    asked_at DOUBLE PRECISION,
    remind_at DOUBLE PRECISION,
    expires_at DOUBLE PRECISION,
    started_at DOUBLE PRECISION
);
CREATE INDEX calls_unreported ON calls (chat) WHERE report <> 'done';
CREATE INDEX calls_by_turn ON calls (turn);
CREATE INDEX calls_by_expiry ON calls (expires_at) WHERE state = 'pending';
CREATE INDEX calls_by_reminder ON calls (remind_at) WHERE state = 'pending';
CREATE INDEX calls_by_start ON calls (requester, tool, started_at);

CREATE TABLE cards (
    id TEXT PRIMARY KEY,
    call TEXT NOT NULL,
    chat TEXT NOT NULL,
    reader BIGINT NOT NULL,
    covers TEXT NOT NULL,
    message BIGINT,
    unreachable INTEGER NOT NULL
);
CREATE INDEX cards_by_call ON cards (call);
CREATE INDEX cards_by_message ON cards (chat, message);

CREATE TABLE outbox (
    id {serial},
    chat TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    buttons TEXT NOT NULL,
    content {blob},
    parts_sent INTEGER NOT NULL
);
CREATE INDEX outbox_by_chat ON outbox (chat, id);

CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    time TEXT NOT NULL,
    event TEXT NOT NULL,
    tool TEXT,
    actor BIGINT,
    chat TEXT,
    call TEXT,
    content TEXT,
    content_hash TEXT NOT NULL,
    hash TEXT NOT NULL
);
