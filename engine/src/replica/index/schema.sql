-- Small values by name: the key and revision that `remote` describes, and how the last sync went.
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- One row for each whole document, true for as long as its file has that stamp.
CREATE TABLE docs (
    id TEXT PRIMARY KEY,
    stamp BLOB NOT NULL,
    heads BLOB NOT NULL,
    kind INTEGER NOT NULL,
    size INTEGER NOT NULL,
    digest TEXT NOT NULL,
    replaces TEXT,
    operations INTEGER NOT NULL
) WITHOUT ROWID;
-- How many changes each actor has made to a document, and the number of the last that is an edit.
CREATE TABLE actors (
    id TEXT,
    actor TEXT,
    changes INTEGER NOT NULL,
    edited INTEGER NOT NULL,
    PRIMARY KEY (id, actor)
) WITHOUT ROWID;

-- What it takes to change a document without loading it, and the same for each key of the structure.
CREATE TABLE tips (id TEXT PRIMARY KEY, tip BLOB NOT NULL);
CREATE TABLE keys (key TEXT PRIMARY KEY, ids BLOB NOT NULL) WITHOUT ROWID;

CREATE TABLE texts (id TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE overlaps (id TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;

-- The structure, after repair.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    created INTEGER NOT NULL,
    revived INTEGER NOT NULL,
    accepted INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_by_id ON files (id);
CREATE INDEX files_marked ON files (path) WHERE revived OR instr(path, '.conflict-');

-- Documents that have had a path and have no content here. Kind 3 is a stub.
CREATE TABLE absent (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TRIGGER absent_file AFTER INSERT ON files
WHEN NOT EXISTS (SELECT 1 FROM docs WHERE id = new.id AND kind != 3)
BEGIN INSERT INTO absent VALUES (new.id) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER absent_lost AFTER DELETE ON docs WHEN old.id IN (SELECT id FROM files)
BEGIN INSERT INTO absent VALUES (old.id) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER absent_stub AFTER INSERT ON docs WHEN new.kind = 3 AND new.id != 'structure'
BEGIN INSERT INTO absent VALUES (new.id) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER absent_found AFTER INSERT ON docs WHEN new.kind != 3
BEGIN DELETE FROM absent WHERE id = new.id; END;

CREATE TABLE tombstones (id TEXT PRIMARY KEY, path TEXT NOT NULL, seen TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX tombstones_by_path ON tombstones (path);

CREATE TABLE modes (id TEXT PRIMARY KEY, mode TEXT NOT NULL) WITHOUT ROWID;

-- Documents that no replica may keep, each with the one that stands for it now.
CREATE TABLE forgotten (id TEXT PRIMARY KEY, heir TEXT, seen TEXT NOT NULL) WITHOUT ROWID;

-- History, numbered in the order this replica learned it. `rank` is `time`, raised where needed so
-- that one file's events stay in order whatever the clocks said.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    structural INTEGER NOT NULL,
    kind TEXT NOT NULL,
    author TEXT NOT NULL,
    time INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    heads TEXT,
    path TEXT,
    origin TEXT,
        request TEXT,
    modified INTEGER NOT NULL
);
CREATE INDEX events_by_id ON events (id, rank);
CREATE INDEX events_by_request ON events (request) WHERE request IS NOT NULL;

-- The remote at the known revision. `heads` is set only while the local copy holds all of them.
CREATE TABLE remote (
    id TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    heads BLOB,
    damaged INTEGER NOT NULL DEFAULT 0,
    -- What `heads` was when it was last set.
    last_heads BLOB
) WITHOUT ROWID;
CREATE INDEX remote_unmerged ON remote (damaged) WHERE heads IS NULL;
-- At a store that can append: each object as it was when it was last merged or sent.
CREATE TABLE remote_ends (
    id TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    heads BLOB NOT NULL,
    len INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TRIGGER remote_end_gone AFTER DELETE ON remote
BEGIN DELETE FROM remote_ends WHERE id = old.id; END;
CREATE TABLE remote_files (id TEXT, path TEXT, PRIMARY KEY (id, path)) WITHOUT ROWID;

-- Documents that may differ between here and the remote, so that a sync looks at no others.
CREATE TABLE touched (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- The last few thousand paths that changed. The numbers start at random, so that a position in the
-- log of an index that was thrown away is not taken for one in this.
CREATE TABLE changes (seq INTEGER PRIMARY KEY, path TEXT NOT NULL);
INSERT INTO changes VALUES (abs(random() >> 2), '');
CREATE TRIGGER changes_trim AFTER INSERT ON changes WHEN new.seq % 256 = 0
BEGIN DELETE FROM changes WHERE seq < new.seq - 4096; END;
CREATE TRIGGER changes_file_added AFTER INSERT ON files
BEGIN INSERT INTO changes (path) VALUES (new.path); END;
CREATE TRIGGER changes_file_removed AFTER DELETE ON files
BEGIN INSERT INTO changes (path) VALUES (old.path); END;
CREATE TRIGGER changes_file_updated AFTER UPDATE OF path, id ON files
BEGIN INSERT INTO changes (path) VALUES (old.path), (new.path); END;
CREATE TRIGGER changes_mode_set AFTER INSERT ON modes
BEGIN INSERT INTO changes (path) SELECT path FROM files WHERE id = new.id; END;
CREATE TRIGGER changes_doc_added AFTER INSERT ON docs
BEGIN INSERT INTO changes (path) SELECT path FROM files WHERE id = new.id; END;
CREATE TRIGGER changes_doc_removed AFTER DELETE ON docs
BEGIN INSERT INTO changes (path) SELECT path FROM files WHERE id = old.id; END;
CREATE TRIGGER changes_doc_updated AFTER UPDATE OF heads ON docs
BEGIN INSERT INTO changes (path) SELECT path FROM files WHERE id = new.id; END;

-- The terms of each file, as of the last search. No write touches these.
CREATE TABLE searched (row INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, digest TEXT NOT NULL);
CREATE VIRTUAL TABLE terms USING fts5 (
    name, headings, body, content = '', contentless_delete = 1, tokenize = 'ascii'
);

-- Each file by the name that a link would give it, and the names that each note links to, as of the
-- last time that links mattered. No write touches these either.
CREATE TABLE named (path TEXT PRIMARY KEY, digest TEXT NOT NULL, name TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX named_by_name ON named (name);
CREATE TABLE links (path TEXT, name TEXT, PRIMARY KEY (path, name)) WITHOUT ROWID;
CREATE INDEX links_by_name ON links (name);
