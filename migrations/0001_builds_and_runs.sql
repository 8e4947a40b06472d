-- Builds, by recipe and source. `position` is the order in which they were made.
CREATE TABLE builds (
    position INTEGER PRIMARY KEY,
    id INTEGER NOT NULL UNIQUE,
    recipe TEXT NOT NULL,
    source TEXT NOT NULL,
    visit INTEGER NOT NULL,
    clean INTEGER NOT NULL,
    after TEXT,
    failure_reason TEXT,
    failure_log TEXT,
    artifacts TEXT,
    micros INTEGER NOT NULL
) STRICT;
CREATE INDEX builds_by_source ON builds (recipe, source);

-- Each run of a test on a build. `test` is a key of everything that the test reads.
CREATE TABLE runs (
    position INTEGER PRIMARY KEY,
    build INTEGER NOT NULL REFERENCES builds (id) ON DELETE CASCADE,
    test TEXT NOT NULL,
    visit INTEGER NOT NULL,
    verdict TEXT NOT NULL, -- JSON
    micros INTEGER NOT NULL,
    limit_micros INTEGER NOT NULL
) STRICT;
CREATE INDEX runs_by_test ON runs (test);
CREATE INDEX runs_by_build ON runs (build);

-- What a source's build holds at the paths that tests mention.
CREATE TABLE surveys (
    recipe TEXT NOT NULL,
    source TEXT NOT NULL,
    found TEXT NOT NULL, -- JSON
    PRIMARY KEY (recipe, source)
) STRICT;

-- Where each branch last stood, and the tips that a force-push left behind.
CREATE TABLE branch_tips (
    branch TEXT NOT NULL,
    tip TEXT NOT NULL,
    abandoned INTEGER NOT NULL,
    PRIMARY KEY (branch, tip)
) STRICT;

-- The files and variables around a test when it was last searched for.
CREATE TABLE surroundings (
    test TEXT PRIMARY KEY,
    found TEXT NOT NULL -- JSON
) STRICT;
