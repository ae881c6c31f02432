-- The number of the last entry of decisions.jsonl that this database has.
CREATE TABLE journal AS SELECT 0::BIGINT AS entry;

-- The guidance and the submissions that each issue has now. A finding that had others is outdated.
CREATE VIEW given_inputs AS
SELECT repo, number, coalesce(guidance, 0) AS guidance, coalesce(submissions, []) AS submissions
FROM (SELECT repo, number, max(id) AS guidance FROM guidance GROUP BY ALL)
FULL JOIN (
    SELECT repo, number, list(id ORDER BY position) AS submissions FROM submissions WHERE withdrawn_by IS NULL GROUP BY ALL
) USING (repo, number);

-- Runs are now recorded without the folders of this machine's environments. Stored runs are used again, so they and
-- the findings that quote them lose those folders too.
SET VARIABLE folders = (
    SELECT coalesce(list(folder || '/' ORDER BY length(folder) DESC), [])
    FROM (SELECT DISTINCT unnest(record ->> '$.folders[*]') AS folder FROM environments)
    WHERE folder NOT IN ('/usr', '/usr/local')
);
CREATE TEMP MACRO without_folders(text) AS
list_reduce(getvariable('folders'), lambda said, folder: replace(said, folder, '/env/'), text::VARCHAR);
UPDATE run_logs SET record = without_folders(record) WHERE record::VARCHAR <> without_folders(record);
UPDATE findings SET record = without_folders(record), reason = without_folders(reason)
WHERE record::VARCHAR <> without_folders(record);
UPDATE build_findings SET record = without_folders(record), reason = without_folders(reason)
WHERE record::VARCHAR <> without_folders(record);
DROP MACRO without_folders;
RESET VARIABLE folders;

-- A culprit's id held the name of every field of its symptom, so a new field lost it. Findings have a copy of each.
CREATE OR REPLACE TABLE culprits AS
SELECT sha256(concat_ws(chr(0), script, symptom, description, culprit ->> 'before', culprit ->> 'after')) AS id,
       repo, number, arg_max(culprit, finding) AS record
FROM (
    SELECT id AS finding, repo, number, symptom, record ->> '$.symptom.description' AS description,
           unnest(record -> '$.culprits[*]') AS culprit
    FROM findings
) JOIN repros USING (finding)
GROUP BY ALL;

-- A finding keeps one record of its inputs. Earlier findings have none of today's rules, so the next sweep redoes them.
-- Those of format 3 also get codes for their sentences, and the source of their script, which only its label gave.
CREATE TABLE new_findings (
    id BIGINT NOT NULL,
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    sweep INTEGER,
    kind VARCHAR NOT NULL,
    verdict VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    reason_code VARCHAR NOT NULL,
    strong BOOLEAN NOT NULL,
    stale BOOLEAN NOT NULL,
    symptom VARCHAR,
    needs VARCHAR[] NOT NULL,
    current VARCHAR,
    fixed_in VARCHAR,
    introduced_in VARCHAR,
    regressed BOOLEAN NOT NULL,
    signature VARCHAR,
    issue_digest VARCHAR NOT NULL,  -- of the text that it was drawn from
    inputs JSON NOT NULL,
    record JSON NOT NULL  -- the whole finding, but for its repro
);
INSERT INTO new_findings BY NAME
SELECT * EXCLUDE (inputs_digest, origin, releases, record),
       json_merge_patch(record, json_object(
           'issue_digest', NULL,
           'inputs_digest', NULL,
           'inputs', inputs,
           'codes', coalesce(record -> 'codes', to_json([
               {'code': 'uncoded', 'values': '{}'::JSON} for sentence in range(1 + coalesce(json_array_length(record, 'notes'), 0)::BIGINT)
           ])),
           'source', coalesce(record ->> 'source', CASE
               WHEN starts_with(origin, 'a script derived from') THEN 'test_name'
               WHEN origin = 'a maintainer''s edit' THEN 'maintainer'
               WHEN origin IS NOT NULL THEN 'thread'
           END)
       )) AS record
FROM (
    SELECT *, json_object(
        'text', issue_digest, 'releases', if(starts_with(inputs_digest, 'run:'), coalesce(releases, []), [])
    ) AS inputs
    FROM findings
    LEFT JOIN (SELECT finding AS id, origin FROM repros) USING (id)
    LEFT JOIN (SELECT id AS sweep, releases FROM sweeps) USING (sweep)
)
ORDER BY id;
DROP TABLE findings;
ALTER TABLE new_findings RENAME TO findings;

CREATE OR REPLACE VIEW current_findings AS
SELECT * FROM findings WHERE id IN (SELECT max(id) FROM findings GROUP BY repo, number);

CREATE OR REPLACE TABLE build_findings AS
SELECT * EXCLUDE (inputs_digest, record), json_object('text', issue_digest) AS inputs,
       json_merge_patch(record, json_object('digests', NULL, 'inputs', inputs)) AS record
FROM build_findings;

-- A proposal keeps one record, its basis, of the issue and the evidence that it was drafted from. `set_aside` has the
-- words of a maintainer that were written for an earlier draft. A closure notes by when it happened, so that an undo can
-- tell it from a later one.
CREATE OR REPLACE TABLE proposals AS
SELECT * EXCLUDE (evidence, fingerprint, closed_at) REPLACE (
           if(basis IS NULL, NULL, json_merge_patch(basis, json_object(
               'evidence', evidence,
               'labels', list_sort(basis ->> '$.labels[*]'),
               'assignees', list_sort(basis ->> '$.assignees[*]')
           ))) AS basis,
           json_merge_patch(progress, json_object('latest_close', strftime(closed_at, '%Y-%m-%dT%H:%M:%SZ'))) AS progress
       ),
       '' AS set_aside
FROM proposals
LEFT JOIN (
    SELECT proposal AS id, max(logged_at) + INTERVAL 2 MINUTE AS closed_at
    FROM audit_log WHERE event = 'sending' AND starts_with(detail, 'PATCH ') GROUP BY proposal
) USING (id)
ORDER BY id;

CREATE OR REPLACE VIEW current_proposals AS
SELECT * FROM proposals WHERE id IN (SELECT max(id) FROM proposals GROUP BY repo, number);

-- What each issue's proposal was last drawn from, so that an unchanged issue is not drafted again.
CREATE OR REPLACE TABLE drafts (
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    inputs VARCHAR NOT NULL,  -- the rules, the finding, the issue, its guidance and its submissions
    settings VARCHAR NOT NULL,
    again_at TIMESTAMP  -- when time alone will change the proposal
);

-- A batch is what one person approved in one step. It keeps a proposal that is taken back and approved again, but only
-- the `latest` approval answers for what becomes of it.
CREATE OR REPLACE VIEW batch_members AS
SELECT dense_rank() OVER (ORDER BY first_entry) AS batch, logged_at AS approved_at, actor AS approved_by, proposal,
       id = max(id) OVER (PARTITION BY proposal) AS latest
FROM (SELECT *, min(id) OVER (PARTITION BY logged_at, actor) AS first_entry FROM audit_log WHERE event = 'approved');

-- How the figures count each issue in the table named `keys`.
--   1. A finding stands until a later one overturns it. One that rests on runs overturns those whose releases its sweep
--      all had. One that rests on none, such as "not a bug", overturns all. One that says nothing about any release, as
--      when the issue is closed, overturns none.
--   2. Of the standing findings that saw the bug, that with the newest release is chosen. If neither it nor the latest
--      finding is decided, the latest says better what the issue waits for.
--   3. If the chosen one is decided, each release has the outcome that a standing finding last measured there. A finding
--      that did not see the bug counts only if it ran the same script, and could judge it.
--   4. Where other findings added outcomes, the verdict and the releases in which the bug began and ended follow from
--      all of them together.
CREATE OR REPLACE MACRO standings_of(keys) AS TABLE
WITH swept AS MATERIALIZED (
    SELECT id, repo, number, verdict, reason, reason_code, strong, fixed_in, introduced_in, current, newest, script,
           if(current IS NULL, NULL, releases) AS releases,
           verdict IN ('reproduces', 'flaky', 'fixed') AS decided,
           id IN (SELECT finding FROM outcomes WHERE outcome = 'bug') AS saw_bug
    FROM findings SEMI JOIN query_table(keys) USING (repo, number)
    LEFT JOIN (SELECT finding AS id, hash(original) AS script FROM repros) USING (id)
    LEFT JOIN (
        SELECT id AS sweep, [name for name in sweeps.releases if is_release(name)] AS releases,
               list_max([release_order(name) for name in sweeps.releases if is_release(name)]) AS newest
        FROM sweeps
    ) USING (sweep)
), speaking AS (
    FROM swept
    WHERE is_release(coalesce(current, ''))
      AND verdict NOT IN ('not_run', 'error', 'recently_confirmed', 'needs_review')
      AND (verdict <> 'not_actionable' OR current IS NOT NULL OR reason_code IN ('not_a_bug', 'request_without_script'))
), standing AS MATERIALIZED (
    FROM speaking
    WHERE id NOT IN (
        SELECT earlier.id FROM speaking earlier JOIN speaking later USING (repo, number)
        WHERE later.id > earlier.id AND coalesce(list_has_all(later.releases, earlier.releases), true)
    )
), latest AS MATERIALIZED (
    FROM swept QUALIFY id = max(id) OVER (PARTITION BY repo, number)
), chosen AS MATERIALIZED (
    FROM swept
    WHERE id IN (
        SELECT if(best.decided OR latest.decided, coalesce(best.id, latest.id), latest.id)
        FROM latest LEFT JOIN (
            FROM standing WHERE decided OR saw_bug
            QUALIFY row_number() OVER (PARTITION BY repo, number ORDER BY newest DESC, id DESC) = 1
        ) best USING (repo, number)
    )
), measuring AS MATERIALIZED (
    SELECT id, repo, number, introduced_in FROM chosen
    UNION
    SELECT other.id, repo, number, other.introduced_in FROM standing other JOIN chosen USING (repo, number)
    WHERE chosen.decided AND (
        other.decided
        OR (other.verdict IN ('no_baseline', 'different_error') AND other.script IS NOT DISTINCT FROM chosen.script)
    )
), cells AS (
    SELECT *, max(rank) FILTER (outcome = 'bug') OVER (PARTITION BY repo, number) AS last_bug
    FROM (
        SELECT repo, number, release, release_order(release) AS rank, arg_max(outcome, id) AS outcome, max(id) AS id
        FROM measuring JOIN outcomes ON finding = id GROUP BY repo, number, release
    )
), measured AS (
    SELECT repo, number, list({'release': release, 'outcome': outcome} ORDER BY rank) AS outcomes,
           bool_or(id NOT IN (SELECT id FROM chosen)) AS is_combined,
           arg_max(release, rank) FILTER (outcome = 'bug') AS last_bad,
           arg_min(release, rank) FILTER (outcome = 'pass' AND rank > last_bug) AS first_good,
           arg_min(release, rank) FILTER (outcome = 'bug' AND rank > last_pass) AS first_bad
    FROM (SELECT *, max(rank) FILTER (outcome = 'pass' AND rank < last_bug) OVER (PARTITION BY repo, number) AS last_pass FROM cells)
    GROUP BY repo, number
), combined AS MATERIALIZED (
    SELECT repo, number, id, outcomes, last_bad, first_good, first_bad, strong, reason, reason_code,
           CASE WHEN first_good IS NOT NULL THEN 'fixed' WHEN verdict = 'flaky' THEN 'flaky' ELSE 'reproduces' END AS together,
           together = verdict AS same_verdict,
           same_verdict AND first_good IS NOT DISTINCT FROM fixed_in AS same_reason
    FROM chosen JOIN measured USING (repo, number)
    WHERE is_combined
), alone AS (
    FROM chosen ANTI JOIN combined USING (repo, number)
    UNION ALL
    FROM latest SEMI JOIN (FROM combined WHERE last_bad IS NULL) USING (repo, number)  -- later runs took back every bug
)
SELECT id AS finding, repo, number, verdict, strong, reason, reason_code, fixed_in, introduced_in, coalesce(own, []) AS outcomes
FROM alone LEFT JOIN (
    SELECT finding AS id, list({'release': release, 'outcome': outcome} ORDER BY release_order(release)) AS own
    FROM outcomes WHERE finding IN (SELECT id FROM alone) GROUP BY finding
) USING (id)
UNION ALL
SELECT id, repo, number, together, strong AND same_verdict,
       if(same_reason, reason, concat(
           'The runs of several sweeps show the bug on torch ', last_bad, ', and a pass on ' || first_good, '.'
       )),
       if(same_reason, reason_code, 'several_sweeps'),
       first_good, pinned, outcomes
FROM combined LEFT JOIN (
    SELECT DISTINCT repo, number, introduced_in AS first_bad, introduced_in AS pinned FROM measuring
) USING (repo, number, first_bad)
WHERE last_bad IS NOT NULL;

-- One row for each issue. Worked out whenever a finding is saved, since every figure reads it several times.
CREATE OR REPLACE TABLE standings AS FROM standings_of('findings');

CREATE OR REPLACE VIEW counted_findings AS
SELECT id, standings.repo, standings.number, kind, standings.verdict, standings.reason, signature, standings.strong, symptom,
       needs, standings.fixed_in, standings.introduced_in, standings.verdict IN ('reproduces', 'flaky', 'fixed') AS decided
FROM standings JOIN findings ON id = finding;

-- The outcomes of each decided issue, from whichever sweep last measured them.
CREATE OR REPLACE VIEW counted_outcomes AS
SELECT repo, number, unnest(outcomes, recursive := true) FROM standings WHERE verdict IN ('reproduces', 'flaky', 'fixed');
