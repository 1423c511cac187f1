CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE invites (
    code_hash TEXT PRIMARY KEY,
    expires   BIGINT NOT NULL
);

CREATE TABLE devices (
    id              TEXT PRIMARY KEY,
    kind            TEXT NOT NULL CHECK (kind IN ('phone', 'machine')),
    name            TEXT NOT NULL,
    credential_hash TEXT NOT NULL UNIQUE,
    created         BIGINT NOT NULL,
    last_seen       BIGINT NOT NULL,
    report          TEXT NOT NULL
);

CREATE TABLE subscriptions (
    phone    TEXT PRIMARY KEY REFERENCES devices (id) ON DELETE CASCADE,
    endpoint TEXT NOT NULL UNIQUE,
    keys     TEXT NOT NULL
);

CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    machine    TEXT NOT NULL REFERENCES devices (id) ON DELETE CASCADE,
    state      TEXT NOT NULL,
    preview    TEXT NOT NULL,
    preview_at BIGINT NOT NULL,
    known      BIGINT NOT NULL
);

CREATE INDEX sessions_by_machine ON sessions (machine);

CREATE TABLE messages (
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    id      TEXT COLLATE "binary" NOT NULL,
    created BIGINT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (session, id)
);

CREATE INDEX messages_in_order ON messages (session, created, id);
