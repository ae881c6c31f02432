ALTER TABLE findings ADD COLUMN reason_code VARCHAR;
UPDATE findings SET reason_code = coalesce(record ->> '$.codes[0].code', 'uncoded');

CREATE OR REPLACE VIEW current_findings AS
SELECT * FROM findings WHERE id IN (SELECT max(id) FROM findings GROUP BY repo, number);

-- What a sweep found with a nightly or a user's own build as its newest torch. No view and no proposal reads this.
CREATE TABLE build_findings (
    repo VARCHAR NOT NULL,
    number BIGINT NOT NULL,
    release VARCHAR NOT NULL,  -- as --releases takes it: 2.9.0.dev20250801, 2.9.0a0 or 2.8.0+local
    build VARCHAR NOT NULL,  -- exact: torch.__version__ and the commit
    sweep INTEGER NOT NULL,
    verdict VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    issue_digest VARCHAR NOT NULL,
    inputs_digest VARCHAR NOT NULL,
    record JSON NOT NULL
);

-- Before there was a table for them, findings on other builds stood among those on releases.
CREATE MACRO is_release(version) AS NOT regexp_matches(version, '[a-z]');

-- Which findings the figures rest on, for the issues in the table named `keys`. A finding that saw the bug stands until
-- a later one overturns it:
--   * One that says nothing about any release, as when the issue is closed, overturns none.
--   * One that rests on runs overturns those whose releases its sweep all had. With fewer, it adds nothing to them.
--   * One that rests on none, such as "not a bug", overturns all.
-- An issue is counted by the standing finding with the newest release. If neither that nor the current one is decided,
-- the current one says better what the issue waits for.
CREATE MACRO standings_of(keys) AS TABLE
WITH swept AS MATERIALIZED (
    SELECT id, repo, number, verdict, reason_code, current, if(current IS NULL, NULL, releases) AS releases, newest,
           verdict IN ('reproduces', 'flaky', 'fixed') AS decided
    FROM findings SEMI JOIN query_table(keys) USING (repo, number)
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
), kept AS (
    FROM speaking
    WHERE (decided OR id IN (SELECT finding FROM outcomes WHERE outcome = 'bug')) AND id NOT IN (
        SELECT earlier.id FROM speaking earlier JOIN speaking later USING (repo, number)
        WHERE later.id > earlier.id AND coalesce(list_has_all(later.releases, earlier.releases), true)
    )
), standing AS (
    FROM kept
    WHERE id NOT IN (
        SELECT later.id FROM kept earlier JOIN kept later USING (repo, number)
        WHERE later.id > earlier.id AND list_has_all(earlier.releases, later.releases)
    )
), chosen AS (
    SELECT repo, number, if(best.decided OR latest.decided, coalesce(best.id, latest.id), latest.id) AS id,
           coalesce(best.decided, latest.decided) AS decided
    FROM (FROM swept QUALIFY id = max(id) OVER (PARTITION BY repo, number)) latest
    LEFT JOIN (
        FROM standing QUALIFY row_number() OVER (PARTITION BY repo, number ORDER BY newest DESC, id DESC) = 1
    ) best USING (repo, number)
)
SELECT id AS finding, repo, number, true AS counted, decided FROM chosen
UNION ALL
SELECT standing.id, repo, number, false, true FROM standing JOIN chosen USING (repo, number)
WHERE standing.decided AND chosen.decided AND standing.id <> chosen.id;

-- Each issue's counted finding, and the decided ones that add releases to it. Worked out whenever a finding is saved,
-- since every figure reads it several times.
CREATE TABLE standings AS FROM standings_of('findings');

CREATE OR REPLACE VIEW counted_findings AS
SELECT id, repo, number, kind, verdict, reason, signature, strong, symptom, needs, fixed_in, introduced_in,
       verdict IN ('reproduces', 'flaky', 'fixed') AS decided
FROM findings
WHERE id IN (SELECT finding FROM standings WHERE counted);

-- The outcomes of each decided issue. A release that later sweeps left out keeps the one that it had.
CREATE VIEW counted_outcomes AS
SELECT repo, number, release, arg_max(outcome, finding) AS outcome
FROM standings JOIN outcomes USING (finding)
WHERE decided
GROUP BY repo, number, release;

-- The runs that tell something: the bug, or a pass. Each with the next such release of the same issue.
CREATE OR REPLACE VIEW telling_outcomes AS
SELECT repo, number, release, position,
       CASE
           WHEN outcome = 'bug' THEN 'broken'
           WHEN bool_or(outcome = 'bug') OVER by_release THEN 'fixed'
           ELSE 'unaffected'
       END AS state,
       outcome,
       lead(outcome) OVER by_release AS next_outcome,
       lead(release) OVER by_release AS next_release,
       lead(position) OVER by_release AS next_position
FROM counted_outcomes JOIN ladder USING (release)
WHERE outcome IN ('bug', 'pass')
WINDOW by_release AS (PARTITION BY repo, number ORDER BY position);

-- The cells of the matrix that have a state. One that was not run is inferred only between two runs that agree.
CREATE OR REPLACE VIEW known_cells AS
SELECT repo, number, release, position, state, CASE WHEN position = run THEN 'measured' ELSE 'inferred' END AS basis
FROM (
    SELECT repo, number, state, t.position AS run,
           unnest(range(t.position, CASE WHEN next_outcome = outcome THEN next_position ELSE t.position + 1 END)) AS position
    FROM telling_outcomes t
)
JOIN ladder USING (position)
ANTI JOIN (FROM counted_outcomes WHERE outcome NOT IN ('bug', 'pass')) USING (repo, number, release);

-- From the report to the day on which the fixing release came out. An earlier sweep may have placed the fix better.
CREATE OR REPLACE VIEW fix_times AS
SELECT repo, number, fixed_in, released_on - created_at::DATE AS days,
       CASE
           WHEN days < 0 THEN 'before the report'
           WHEN days < 91 THEN 'under 3 months'
           WHEN days < 183 THEN '3 to 6 months'
           WHEN days < 365 THEN '6 to 12 months'
           WHEN days < 730 THEN '1 to 2 years'
           ELSE 'over 2 years'
       END AS span
FROM (
    SELECT repo, number, coalesce(last_fix, fixed_in) AS fixed_in
    FROM counted_findings
    LEFT JOIN (
        SELECT repo, number, arg_max(release, position) AS last_fix FROM release_changes WHERE change = 'fixed' GROUP BY ALL
    ) USING (repo, number)
    WHERE verdict = 'fixed'
)
JOIN issues USING (repo, number) JOIN release_dates ON release = fixed_in
WHERE days IS NOT NULL;

-- What keeps the issues of each group from being decided. One that is not actionable waits for nothing.
CREATE VIEW group_blockers AS
SELECT dimension, name, verdict, count(*) AS issues
FROM issue_groups JOIN issue_facts USING (repo, number)
WHERE NOT decided AND verdict <> 'not_actionable'
GROUP BY ALL;
