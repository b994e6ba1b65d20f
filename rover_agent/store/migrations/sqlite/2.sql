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
