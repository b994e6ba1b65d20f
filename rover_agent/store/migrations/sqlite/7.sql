-- A line or an area. It names its source, which need not have been remembered yet.
CREATE TABLE zones (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL,
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    points TEXT NOT NULL
);
CREATE INDEX zones_by_source ON zones (namespace, source);
-- A standing question. With no source, it is asked of every recording that has its zone.
CREATE TABLE watches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL,
    source TEXT,
    thread TEXT,
    question TEXT NOT NULL
);
-- In seconds into a recording: where it stood when the watch was set, and where checking goes on.
-- Parked is a JSON list of the tracks that ended standing in the zone, and so may still be there.
CREATE TABLE watch_progress (
    watch_id INTEGER NOT NULL REFERENCES watches ON DELETE CASCADE,
    source_id INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    began REAL NOT NULL,
    checked REAL NOT NULL,
    parked TEXT,
    PRIMARY KEY (watch_id, source_id)
);
CREATE INDEX watch_progress_by_source ON watch_progress (source_id);
-- An event that a watch has fired, for a track or for an object that has none.
-- The clip is an MP4 of a live source's frames around it, and starts clip_start seconds into that.
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    watch_id INTEGER NOT NULL REFERENCES watches ON DELETE CASCADE,
    source_id INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    track_id INTEGER REFERENCES tracks ON DELETE CASCADE,
    object_id INTEGER REFERENCES objects ON DELETE CASCADE,
    time REAL NOT NULL,
    details TEXT NOT NULL,
    is_delivered INTEGER NOT NULL DEFAULT 0,
    clip_start REAL,
    clip BLOB
);
CREATE INDEX alerts_by_watch ON alerts (watch_id);
CREATE INDEX alerts_by_source ON alerts (source_id, is_delivered);
CREATE INDEX alerts_by_track ON alerts (track_id);
CREATE INDEX alerts_by_object ON alerts (object_id);
CREATE INDEX frames_in_time ON frames (source_id, time) WHERE time IS NOT NULL;
