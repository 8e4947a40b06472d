-- The slot in which a build was made. It runs at that slot's path, which it may have baked in.
ALTER TABLE builds ADD COLUMN slot INTEGER NOT NULL DEFAULT 0;
