-- A scope names a destination, such as `slack` or `github owner/name`. A dry run has scopes of its
-- own, so that it neither sends nor swallows what a real run has left.

-- Each `/bisect`. Rows are never removed, so that a replayed one is known for ever.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    channel TEXT NOT NULL,
    user TEXT NOT NULL,
    received INTEGER NOT NULL,
    body TEXT, -- JSON, until it has been dealt with
    tries INTEGER NOT NULL DEFAULT 0,
    not_before INTEGER NOT NULL DEFAULT 0,
    outcome TEXT,
    job INTEGER REFERENCES jobs (id),
    may_quote INTEGER NOT NULL DEFAULT 0,
    is_waiting INTEGER NOT NULL DEFAULT 0 -- for its job to end
) STRICT;
CREATE INDEX new_requests ON requests (scope) WHERE outcome IS NULL;
CREATE INDEX waiting_requests ON requests (scope) WHERE is_waiting;
CREATE INDEX requests_by_user ON requests (scope, user, received);
CREATE INDEX requests_by_channel ON requests (scope, channel);
CREATE INDEX requests_by_job ON requests (job);

-- Each thing that is to stand at a destination, and how far it has got.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    marker TEXT NOT NULL,
    created INTEGER NOT NULL,
    wanted TEXT NOT NULL, -- JSON
    sent TEXT, -- JSON. Without a receipt, it may or may not have arrived.
    receipt TEXT, -- JSON
    tries INTEGER NOT NULL DEFAULT 0,
    tried INTEGER NOT NULL DEFAULT 0,
    not_before INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    is_given_up INTEGER NOT NULL DEFAULT 0,
    is_pending INTEGER AS (NOT is_given_up AND (receipt IS NULL OR sent IS NOT wanted)),
    UNIQUE (scope, key)
) STRICT;
CREATE INDEX pending_letters ON outbox (scope) WHERE is_pending;

-- The culprits that have been taken up on GitHub.
CREATE TABLE tracked (
    scope TEXT NOT NULL,
    culprit TEXT NOT NULL,
    regression INTEGER NOT NULL REFERENCES regressions (id),
    report INTEGER NOT NULL,
    admitted INTEGER NOT NULL,
    ending TEXT, -- JSON
    ended INTEGER,
    PRIMARY KEY (scope, culprit)
) STRICT;

-- Single numbers, such as how far comments have been read.
CREATE TABLE memos (
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (scope, name)
) STRICT;
