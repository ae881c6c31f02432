-- Scripts that people and models have proposed for an issue.
CREATE TABLE submissions (
    id VARCHAR NOT NULL,
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    position INTEGER NOT NULL,  -- among those of its issue
    script VARCHAR NOT NULL,
    error VARCHAR,  -- that its author says is the bug
    author VARCHAR NOT NULL,
    model VARCHAR,
    submitted_at TIMESTAMP NOT NULL,
    withdrawn_by VARCHAR
);
