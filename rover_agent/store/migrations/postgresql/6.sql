-- How far a picture has been read: 0 not at all, 1 for barcodes, 2 for text too.
ALTER TABLE frames ADD COLUMN reading BIGINT NOT NULL DEFAULT 0;
CREATE INDEX frames_unread ON frames (source_id) WHERE reading < 2;
-- A line of text, or a barcode. Its object gives it an id and a box, and has no vector.
-- The key is the text without case, accents or spaces, and with look-alike characters made one.
CREATE TABLE lines (
    object_id BIGINT PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
    text TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    confidence DOUBLE PRECISION NOT NULL
);
-- The index of lines: for each position in a key, the twelve characters from there on.
CREATE TABLE suffixes (
    object_id BIGINT NOT NULL REFERENCES lines ON DELETE CASCADE,
    suffix TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (object_id, suffix)
);
CREATE INDEX suffixes_in_order ON suffixes (suffix, object_id);
-- Other roles keep working: they get the rights on the new tables that they have on objects.
DO $$
DECLARE held record;
BEGIN
    FOR held IN
        SELECT grantee, privilege_type FROM pg_class, aclexplode(relacl)
        WHERE pg_class.oid = 'objects'::regclass
    LOOP
        EXECUTE format(
            'GRANT %s ON lines, suffixes TO %s',
            held.privilege_type,
            CASE held.grantee WHEN 0 THEN 'PUBLIC' ELSE held.grantee::regrole::text END
        );
    END LOOP;
END $$;
