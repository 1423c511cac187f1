CREATE TABLE shares (
    code_hash TEXT PRIMARY KEY,
    stash     TEXT NOT NULL,
    read_only BIGINT NOT NULL,
    expires   BIGINT NOT NULL
);

CREATE TABLE replicas (
    id              TEXT PRIMARY KEY,
    name            TEXT NOT NULL,
    stash           TEXT NOT NULL,
    read_only       BIGINT NOT NULL,
    credential_hash TEXT NOT NULL UNIQUE,
    code_hash       TEXT NOT NULL UNIQUE,
    created         BIGINT NOT NULL,
    last_seen       BIGINT NOT NULL
);

CREATE TABLE deleted_stashes (
    stash TEXT PRIMARY KEY
);
