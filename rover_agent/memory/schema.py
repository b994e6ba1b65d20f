"""The store's format, as numbered migrations. A released migration is never edited."""

APPLICATION_ID = 0x524F5652  # "ROVR"

_VERSION_1 = """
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
"""

_VERSION_2 = """
ALTER TABLE sources ADD COLUMN latitude REAL;
ALTER TABLE sources ADD COLUMN longitude REAL;
-- A video, a live stream, or a folder of frames, which alone has a frame_rate.
CREATE TABLE recordings (
    source_id INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    fps REAL NOT NULL,
    frame_rate REAL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    last_position INTEGER,
    last_time REAL,
    complete INTEGER NOT NULL DEFAULT 0,
    problem TEXT
);
CREATE TABLE samples (
    source_id INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    position INTEGER NOT NULL,
    time REAL NOT NULL,
    PRIMARY KEY (source_id, position)
) WITHOUT ROWID;
-- A merged entity stays, so that its id keeps working.
CREATE TABLE entities (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL,
    name TEXT,
    merged_into INTEGER REFERENCES entities ON DELETE CASCADE
);
CREATE INDEX entities_by_namespace ON entities (namespace);
CREATE INDEX named_entities ON entities (namespace) WHERE name IS NOT NULL;
CREATE INDEX entities_by_merge ON entities (merged_into);
-- An open track may still go on. A settled one has had its chance to link to an earlier entity.
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source_id INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    entity_id INTEGER NOT NULL REFERENCES entities,
    label TEXT,
    start REAL NOT NULL,
    end REAL,
    link_score REAL,
    is_open INTEGER NOT NULL DEFAULT 0,
    is_settled INTEGER NOT NULL DEFAULT 0,
    is_summary INTEGER NOT NULL DEFAULT 0,
    colours BLOB,
    backdrop BLOB,
    votes TEXT
);
CREATE INDEX tracks_by_source ON tracks (source_id, end);
CREATE INDEX tracks_by_entity ON tracks (entity_id);
-- A box holds for the sampled frames from position to until.
CREATE TABLE points (
    track_id INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    position INTEGER NOT NULL,
    until INTEGER NOT NULL,
    time REAL NOT NULL,
    x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL,
    score REAL NOT NULL,
    PRIMARY KEY (track_id, position)
) WITHOUT ROWID;
-- An object with a track is one of that track's views.
ALTER TABLE objects ADD COLUMN track_id INTEGER REFERENCES tracks ON DELETE SET NULL;
CREATE INDEX objects_by_track ON objects (track_id) WHERE track_id IS NOT NULL;
"""

_VERSION_3 = """
-- A catalog, the feedback on it, or a part. The revision is random, and changes with each write.
CREATE TABLE collections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    revision TEXT NOT NULL,
    settings TEXT NOT NULL,
    UNIQUE (namespace, kind, name)
);
CREATE TABLE products (
    collection_id INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,
    key TEXT NOT NULL,
    details TEXT NOT NULL,
    retired INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (collection_id, key)
);
-- A reference picture, or with no picture, the phrase in `source`.
CREATE TABLE exemplars (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    collection_id INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,
    key TEXT NOT NULL,
    source TEXT NOT NULL,
    digest TEXT NOT NULL,
    file_state TEXT,
    box TEXT NOT NULL,
    picture BLOB
);
CREATE INDEX exemplars_by_key ON exemplars (collection_id, key);
CREATE INDEX exemplars_by_digest ON exemplars (collection_id, digest);
CREATE TABLE exemplar_vectors (
    exemplar_id INTEGER NOT NULL REFERENCES exemplars ON DELETE CASCADE,
    space_id INTEGER NOT NULL REFERENCES spaces ON DELETE CASCADE,
    vector BLOB NOT NULL,
    UNIQUE (exemplar_id, space_id)
);
-- An object that a job pointed out, such as a defect. `topic` says which job, and about what.
CREATE TABLE marks (
    object_id INTEGER PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
    topic TEXT NOT NULL,
    kind TEXT NOT NULL,
    details TEXT NOT NULL,
    signature BLOB
);
CREATE INDEX marks_by_topic ON marks (topic);
"""

MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3)
FORMAT_VERSION = len(MIGRATIONS)
