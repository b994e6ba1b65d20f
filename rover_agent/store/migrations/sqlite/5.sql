-- What the search said of the hit. sure is NULL if no search judged it, as in all earlier formats.
-- unchecked is a JSON list of the query's words that could not be checked.
ALTER TABLE entries ADD COLUMN sure INTEGER;
ALTER TABLE entries ADD COLUMN unchecked TEXT;
