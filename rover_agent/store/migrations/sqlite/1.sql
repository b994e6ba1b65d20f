-- A name has two rows only while a re-embedding is under way.
CREATE TABLE spaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    model TEXT NOT NULL,
    active INTEGER NOT NULL,
    UNIQUE (name, fingerprint)
);
CREATE TABLE detectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    model TEXT NOT NULL,
    classes TEXT NOT NULL,
    UNIQUE (model, classes)
);
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL,
    role TEXT NOT NULL DEFAULT 'seen',
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    file_state TEXT,
    boxes TEXT NOT NULL,
    tiling INTEGER NOT NULL,
    metadata TEXT NOT NULL,
    captured_at REAL NOT NULL,
    detector_id INTEGER REFERENCES detectors,
    UNIQUE (namespace, role, name)
);
CREATE INDEX sources_by_digest ON sources (namespace, digest);
CREATE TABLE originals (
    source_id INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    data BLOB NOT NULL
);
-- A photo has one frame, whose position and time are null.
CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source_id INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    position INTEGER,
    time REAL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL
);
CREATE INDEX frames_by_source ON frames (source_id);
CREATE TABLE previews (
    frame_id INTEGER PRIMARY KEY REFERENCES frames ON DELETE CASCADE,
    data BLOB NOT NULL
);
CREATE TABLE objects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    frame_id INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE,
    x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL,
    label TEXT NOT NULL,
    quality REAL NOT NULL,
    guesses TEXT,
    best_guess TEXT,
    best_guess_probability REAL,
    surroundings TEXT NOT NULL
);
CREATE INDEX objects_by_frame ON objects (frame_id);
CREATE INDEX objects_by_guess ON objects (best_guess, best_guess_probability)
    WHERE best_guess IS NOT NULL;
CREATE TABLE vectors (
    object_id INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
    space_id INTEGER NOT NULL REFERENCES spaces ON DELETE CASCADE,
    background REAL NOT NULL,
    vector BLOB NOT NULL,
    UNIQUE (object_id, space_id)
);
-- What an index snapshot must catch up on. The random token tells this history from that of
-- a restored backup which reached the same number.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL,
    token TEXT NOT NULL,
    removed INTEGER NOT NULL,
    first_object INTEGER NOT NULL,
    last_object INTEGER NOT NULL
);
CREATE INDEX changes_by_namespace ON changes (namespace, id);
-- A turn is one model message. It reserves a step number for each of its tool calls.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL,
    thread TEXT NOT NULL,
    key TEXT NOT NULL,
    first_step INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    UNIQUE (namespace, thread, key)
);
CREATE TABLE entries (
    turn_id INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    call INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    object_id INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
    score REAL NOT NULL,
    question TEXT NOT NULL,
    PRIMARY KEY (turn_id, call, rank)
);
CREATE INDEX entries_by_object ON entries (object_id);
