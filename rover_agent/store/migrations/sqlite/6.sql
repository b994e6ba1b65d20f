-- How far a picture has been read: 0 not at all, 1 for barcodes, 2 for text too.
ALTER TABLE frames ADD COLUMN reading INTEGER NOT NULL DEFAULT 0;
CREATE INDEX frames_unread ON frames (source_id) WHERE reading < 2;
-- A line of text, or a barcode. Its object gives it an id and a box, and has no vector.
-- The key is the text without case, accents or spaces, and with look-alike characters made one.
CREATE TABLE lines (
    object_id INTEGER PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
    text TEXT NOT NULL,
    key TEXT NOT NULL,
    confidence REAL NOT NULL
);
-- The index of lines: for each position in a key, the twelve characters from there on.
CREATE TABLE suffixes (
    object_id INTEGER NOT NULL REFERENCES lines ON DELETE CASCADE,
    suffix TEXT NOT NULL,
    PRIMARY KEY (object_id, suffix)
) WITHOUT ROWID;
CREATE INDEX suffixes_in_order ON suffixes (suffix, object_id);
