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
