-- Times are seconds since 1970.

CREATE INDEX builds_by_source_alone ON builds (source);

-- What the service last said of itself.
CREATE TABLE heartbeat (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    body TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    last_due INTEGER NOT NULL
) STRICT;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL, -- equal for equal work
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    priority INTEGER NOT NULL,
    state TEXT NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    not_before INTEGER NOT NULL DEFAULT 0,
    created INTEGER NOT NULL,
    started INTEGER,
    ended INTEGER,
    activity TEXT,
    error TEXT,
    hint TEXT,
    work TEXT NOT NULL, -- JSON
    result TEXT -- JSON
) STRICT;
CREATE INDEX jobs_by_state ON jobs (state, priority);

CREATE TABLE job_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job INTEGER NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    time INTEGER NOT NULL,
    event TEXT NOT NULL, -- JSON
    behind INTEGER -- for a probe: how many commits it is from the new end
) STRICT;
CREATE INDEX job_events_by_job ON job_events (job);

-- One for each answer of a job. A later version of it replaces the earlier.
CREATE TABLE reports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job INTEGER NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    answer TEXT NOT NULL,
    headline TEXT NOT NULL,
    body TEXT NOT NULL, -- JSON
    UNIQUE (job, answer)
) STRICT;

-- The watched branch's first-parent line, oldest first.
CREATE TABLE commits (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    subject TEXT NOT NULL,
    author TEXT NOT NULL,
    committed INTEGER NOT NULL,
    arrived INTEGER NOT NULL,
    -- It was built and replayed, or was found not to build.
    tested INTEGER,
    trouble TEXT -- why testing it was given up
) STRICT;
CREATE INDEX untested_commits ON commits (position) WHERE tested IS NULL;

-- Each suite that was run on a commit. Equal fingerprints mean equal artifacts and reproducers.
CREATE TABLE replays (
    suite TEXT NOT NULL,
    position INTEGER NOT NULL REFERENCES commits (position) ON DELETE CASCADE,
    fingerprint TEXT,
    was_spared INTEGER NOT NULL,
    failing INTEGER NOT NULL, -- how many of its reproducers fail there
    PRIMARY KEY (suite, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX replays_by_position ON replays (position);

CREATE TABLE reproducers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    suite TEXT NOT NULL,
    path TEXT,
    version TEXT NOT NULL,
    since INTEGER NOT NULL, -- the position at which this version was first run
    -- Those of its last change, kept by the triggers below.
    state TEXT,
    title TEXT,
    changed INTEGER
) STRICT;
CREATE INDEX reproducers_by_state ON reproducers (state, suite);

-- A verdict holds from its position up to the next change, wherever its suite was run.
CREATE TABLE changes (
    reproducer INTEGER NOT NULL REFERENCES reproducers (id) ON DELETE CASCADE,
    position INTEGER NOT NULL REFERENCES commits (position) ON DELETE CASCADE,
    state TEXT NOT NULL,
    title TEXT NOT NULL,
    signature TEXT, -- JSON
    PRIMARY KEY (reproducer, position)
) STRICT;
CREATE INDEX changes_by_position ON changes (position);

CREATE TRIGGER change_added AFTER INSERT ON changes BEGIN
    UPDATE reproducers SET (state, title, changed) = (
        SELECT state, title, position FROM changes WHERE reproducer = NEW.reproducer
        ORDER BY position DESC LIMIT 1
    ) WHERE id = NEW.reproducer;
END;
CREATE TRIGGER change_removed AFTER DELETE ON changes BEGIN
    UPDATE reproducers SET (state, title, changed) = (
        SELECT state, title, position FROM changes WHERE reproducer = OLD.reproducer
        ORDER BY position DESC LIMIT 1
    ) WHERE id = OLD.reproducer;
END;

CREATE TABLE regressions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    body TEXT NOT NULL, -- JSON
    state TEXT AS (body ->> 'state'),
    culprit TEXT AS (body ->> '$.finding.culprit.id'),
    fixed_by TEXT AS (body ->> '$.fixed_by.id')
) STRICT;
CREATE INDEX regressions_by_state ON regressions (state);
CREATE INDEX regressions_by_culprit ON regressions (culprit);
CREATE INDEX regressions_by_fix ON regressions (fixed_by);

-- How each reproducer of a regression fails, or last failed.
CREATE TABLE symptoms (
    id INTEGER PRIMARY KEY,
    regression INTEGER NOT NULL REFERENCES regressions (id),
    reproducer TEXT NOT NULL,
    is_cured INTEGER NOT NULL,
    signature TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX symptoms_by_regression ON symptoms (regression, is_cured, reproducer);
CREATE INDEX symptoms_by_reproducer ON symptoms (reproducer);

-- What happened to regressions, in order. Written with the change itself, so none is lost or doubled.
CREATE TABLE milestones (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    regression INTEGER NOT NULL REFERENCES regressions (id),
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX milestones_by_regression ON milestones (regression);
