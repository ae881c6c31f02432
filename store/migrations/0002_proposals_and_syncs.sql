-- Whether GitHub confirmed that the author may push. NULL if it was never asked, as for an issue from a file.
ALTER TABLE issues ADD COLUMN can_push BOOLEAN;
ALTER TABLE comments ADD COLUMN can_push BOOLEAN;
-- The pull requests that refer to the issue.
ALTER TABLE issues ADD COLUMN pulls JSON;

-- How far the copy of each repository's backlog has got.
CREATE TABLE syncs (
    repo VARCHAR NOT NULL,
    record JSON NOT NULL
);

-- An issue's proposal is its row with the highest id. The rows in the states approved, posting and undoing are the queue.
CREATE TABLE proposals (
    id BIGINT NOT NULL,
    revision INTEGER NOT NULL,  -- rises with every change, which is how a decision on a stale page is caught
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    kind VARCHAR NOT NULL,
    verdict VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    preselected BOOLEAN NOT NULL,
    why VARCHAR NOT NULL,
    comment VARCHAR,
    add_labels VARCHAR[] NOT NULL,
    remove_labels VARCHAR[] NOT NULL,
    refresh_labels VARCHAR[] NOT NULL,
    close VARCHAR,
    offered_close VARCHAR,
    current VARCHAR,
    fixed_by BIGINT,
    fix_note VARCHAR NOT NULL,
    drafted VARCHAR NOT NULL,
    evidence VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    drafted_at TIMESTAMP,
    edited BOOLEAN NOT NULL,
    note VARCHAR NOT NULL,
    decided_by VARCHAR NOT NULL,
    decided_at TIMESTAMP,
    text VARCHAR,
    posted_at TIMESTAMP,
    problem VARCHAR NOT NULL,
    progress JSON NOT NULL
);

-- What each issue's proposal was last drawn from, so that an unchanged issue is not drafted again.
CREATE TABLE drafts (
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    inputs VARCHAR NOT NULL,
    again_at TIMESTAMP  -- when time alone will change the proposal
);

-- Append-only: every edit, decision and write to GitHub.
CREATE TABLE audit_log (
    id BIGINT NOT NULL,
    logged_at TIMESTAMP NOT NULL,
    proposal BIGINT NOT NULL,
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    event VARCHAR NOT NULL,
    actor VARCHAR NOT NULL,
    detail VARCHAR NOT NULL
);

CREATE VIEW current_proposals AS
SELECT * FROM proposals WHERE id IN (SELECT max(id) FROM proposals GROUP BY repo, number);

CREATE VIEW decisions AS
SELECT log.id, log.proposal, log.repo, log.number, proposals.kind, log.event AS decision,
       log.actor AS decided_by, log.logged_at AS decided_at
FROM audit_log log JOIN proposals ON proposals.id = log.proposal
WHERE log.event IN ('approved', 'rejected');
