-- What signals have measured of an object: a JSON object, by the signals' names.
ALTER TABLE objects ADD COLUMN signals TEXT;
