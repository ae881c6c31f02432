CREATE TABLE issues (
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    title VARCHAR NOT NULL,
    body VARCHAR NOT NULL,
    author VARCHAR NOT NULL,
    association VARCHAR NOT NULL,
    closed BOOLEAN NOT NULL,
    locked BOOLEAN NOT NULL,
    labels VARCHAR[] NOT NULL,
    assignees VARCHAR[] NOT NULL,
    created_at TIMESTAMP,  -- every timestamp is in UTC
    updated_at TIMESTAMP,
    url VARCHAR NOT NULL,
    comment_count BIGINT NOT NULL,
    digest VARCHAR NOT NULL,  -- of the whole record, so that an unchanged issue is not written again
    wording VARCHAR  -- of title and body, to find issues that were filed twice
);

CREATE TABLE comments (
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    position INTEGER NOT NULL,
    body VARCHAR NOT NULL,
    author VARCHAR NOT NULL,
    association VARCHAR NOT NULL,
    created_at TIMESTAMP
);

CREATE TABLE environments (
    id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    release VARCHAR NOT NULL,
    build VARCHAR NOT NULL,
    python_version VARCHAR NOT NULL,
    record JSON NOT NULL
);

-- The text of every script that was run.
CREATE TABLE scripts (
    digest VARCHAR NOT NULL,
    text VARCHAR NOT NULL
);

CREATE TABLE runs (
    id VARCHAR NOT NULL,
    script VARCHAR NOT NULL,
    environment VARCHAR NOT NULL,
    release VARCHAR NOT NULL,
    mode VARCHAR NOT NULL,
    seed BIGINT NOT NULL,
    attempt INTEGER NOT NULL,
    exit_code INTEGER,
    signal VARCHAR,
    limit_hit VARCHAR,
    error_type VARCHAR,
    seconds DOUBLE NOT NULL,
    sweep INTEGER
);

-- The whole record of a run, output included. It stands apart to keep `runs` small.
CREATE TABLE run_logs (
    id VARCHAR NOT NULL,
    script VARCHAR NOT NULL,
    record JSON NOT NULL
);

CREATE TABLE sweeps (
    id INTEGER NOT NULL,
    source VARCHAR NOT NULL,
    started_at TIMESTAMP NOT NULL,
    finished_at TIMESTAMP,
    releases VARCHAR[] NOT NULL,
    total INTEGER NOT NULL,
    done INTEGER NOT NULL
);

-- Append-only: an issue's finding is its row with the highest id, and the others are its history.
CREATE TABLE findings (
    id BIGINT NOT NULL,
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    sweep INTEGER,
    kind VARCHAR NOT NULL,
    verdict VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    strong BOOLEAN NOT NULL,
    stale BOOLEAN NOT NULL,
    symptom VARCHAR,
    needs VARCHAR[] NOT NULL,
    current VARCHAR,
    fixed_in VARCHAR,
    introduced_in VARCHAR,
    regressed BOOLEAN NOT NULL,
    signature VARCHAR,
    issue_digest VARCHAR NOT NULL,
    inputs_digest VARCHAR NOT NULL,
    record JSON NOT NULL  -- the rest of the finding, but for its repro
);

CREATE TABLE repros (
    finding BIGINT NOT NULL,
    script VARCHAR NOT NULL,
    original VARCHAR NOT NULL,
    origin VARCHAR NOT NULL,
    repairs JSON NOT NULL
);

CREATE TABLE outcomes (
    finding BIGINT NOT NULL,
    release VARCHAR NOT NULL,
    outcome VARCHAR NOT NULL
);

-- Append-only: what maintainers said about an issue. For each subject, the row with the highest id holds.
CREATE TABLE guidance (
    id BIGINT NOT NULL,
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    subject VARCHAR NOT NULL,  -- 'script', 'kind', 'reverify', or 'ruling:' and a script's digest
    value VARCHAR,
    given_by VARCHAR NOT NULL,
    given_at TIMESTAMP NOT NULL
);

CREATE VIEW current_findings AS
SELECT * FROM findings WHERE id IN (SELECT max(id) FROM findings GROUP BY repo, number);

-- Decided issues that fail in the same way, and began and ended in the same releases.
CREATE VIEW likely_duplicates AS
SELECT repo, signature, introduced_in, fixed_in, list(number ORDER BY number) AS numbers
FROM current_findings
WHERE signature IS NOT NULL AND verdict IN ('reproduces', 'flaky', 'fixed')
GROUP BY ALL
HAVING count(*) > 1;

-- What stands between undecided issues and a verdict, and how many each would move on.
CREATE VIEW unlocks AS
SELECT verdict, need, count(*) AS issues
FROM (SELECT verdict, unnest(needs) AS need FROM current_findings)
WHERE verdict IN ('needs_packages', 'needs_hardware', 'no_baseline')
GROUP BY ALL;
