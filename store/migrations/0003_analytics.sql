-- Sorts as PEP 440 does: 2.9.0.dev1 < 2.9.0a0 < 2.9.0rc1 < 2.9.0 < 2.10.0.
CREATE MACRO release_order(release) AS list_concat(
    regexp_extract_all(regexp_extract(release, '^[0-9.]*'), '[0-9]+')::BIGINT[],
    [list_position(['dev', 'a', 'b', 'rc', ''], regexp_extract(release, 'dev|a|b|rc'))::BIGINT],
    regexp_extract_all(regexp_extract(release, '[a-z].*'), '[0-9]+')::BIGINT[]
);

-- When each release's series came out. NULL for one that the calendar does not have.
CREATE TABLE release_dates (
    release VARCHAR NOT NULL,
    released_on DATE
);

-- Every release that was swept, oldest first.
CREATE VIEW ladder AS
SELECT release, row_number() OVER (ORDER BY release_order(release)) AS position
FROM (SELECT release FROM outcomes UNION SELECT unnest(releases) FROM sweeps);

-- The finding by which an issue is counted. One that was found fixed keeps that finding once it is closed:
-- otherwise, closing what a release fixed would erase it from that release's record.
CREATE VIEW counted_findings AS
SELECT id, repo, number, kind, verdict, reason, signature, strong, symptom, needs, fixed_in, introduced_in,
       verdict IN ('reproduces', 'flaky', 'fixed') AS decided
FROM findings
WHERE id IN (
    SELECT CASE WHEN arg_max(verdict, id) FILTER (closed AND verdict <> 'not_actionable') = 'fixed'
                THEN max(id) FILTER (verdict = 'fixed') ELSE max(id) END
    FROM findings JOIN issues USING (repo, number)
    GROUP BY repo, number
);

-- One row for each issue. `stage` is how far down the funnel it got.
CREATE VIEW issue_facts AS
SELECT repo, number, f.id AS finding, title, labels, closed, created_at, updated_at, comment_count,
       kind, coalesce(f.verdict, 'not_run') AS verdict, reason, signature, strong, symptom, needs, fixed_in,
       coalesce(decided, false) AS decided,
       CASE
           WHEN decided THEN 5
           WHEN f.verdict IN ('no_baseline', 'different_error', 'inconclusive') THEN 4
           WHEN f.id IS NULL OR f.verdict = 'not_actionable' THEN 1
           WHEN f.verdict NOT IN ('needs_reproduction', 'screenshot_only') AND r.finding IS NOT NULL THEN 3
           ELSE 2
       END AS stage
FROM issues LEFT JOIN counted_findings f USING (repo, number) LEFT JOIN repros r ON r.finding = f.id;

CREATE VIEW funnel AS
SELECT step AS stage, name, coalesce(sum(issues), 0)::BIGINT AS issues
FROM (VALUES (1, 'all issues'), (2, 'actionable'), (3, 'with a script'), (4, 'run'), (5, 'decided')) steps(step, name)
LEFT JOIN (SELECT stage, count(*) AS issues FROM issue_facts GROUP BY stage) ON stage >= step
GROUP BY step, name;

-- Why issues got no further than a stage.
CREATE VIEW blockers AS
SELECT stage, verdict, count(*) AS issues FROM issue_facts WHERE NOT decided GROUP BY ALL;

-- The runs that tell something: the bug, or a pass. Each with the next such release of the same issue.
CREATE VIEW telling_outcomes AS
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
FROM counted_findings JOIN outcomes ON finding = id JOIN ladder USING (release)
WHERE decided AND outcome IN ('bug', 'pass')
WINDOW by_release AS (PARTITION BY repo, number ORDER BY position);

-- The cells of the matrix that have a state. One that was not run is inferred only between two runs that agree.
CREATE VIEW known_cells AS
SELECT repo, number, release, position, state, CASE WHEN position = run THEN 'measured' ELSE 'inferred' END AS basis
FROM (
    SELECT repo, number, state, t.position AS run,
           unnest(range(t.position, CASE WHEN next_outcome = outcome THEN next_position ELSE t.position + 1 END)) AS position
    FROM telling_outcomes t
)
JOIN ladder USING (position)
ANTI JOIN (
    SELECT repo, number, release FROM counted_findings JOIN outcomes ON finding = id WHERE outcome NOT IN ('bug', 'pass')
) USING (repo, number, release);

-- Every decided issue on every release.
CREATE VIEW release_matrix AS
SELECT repo, number, release, position, coalesce(state, 'unknown') AS state, coalesce(basis, 'unknown') AS basis
FROM (SELECT repo, number, release, position FROM counted_findings CROSS JOIN ladder WHERE decided)
LEFT JOIN known_cells USING (repo, number, release, position);

-- Each time that an issue went from the bug to a pass, or back. `exact` is false when a release between the two
-- tells nothing, so that the change may have come earlier.
CREATE VIEW release_changes AS
SELECT repo, number, next_release AS release, next_position AS position,
       CASE WHEN next_outcome = 'pass' THEN 'fixed' ELSE 'broke' END AS change,
       next_position = t.position + 1 AS exact,
       state = 'fixed' AS regression
FROM telling_outcomes t
WHERE next_outcome <> outcome;

-- Issues that were fixed and broke again, with the last time that it happened.
CREATE VIEW regressions AS
SELECT repo, number, arg_max(previous, position) AS fixed_in, arg_max(release, position) AS broke_in
FROM (SELECT *, lag(release) OVER (PARTITION BY repo, number ORDER BY position) AS previous FROM release_changes)
WHERE regression
GROUP BY repo, number;

-- From the report to the day on which the fixing release came out.
CREATE VIEW fix_times AS
SELECT repo, number, fixed_in, released_on - created_at::DATE AS days,
       CASE
           WHEN days < 0 THEN 'before the report'
           WHEN days < 91 THEN 'under 3 months'
           WHEN days < 183 THEN '3 to 6 months'
           WHEN days < 365 THEN '6 to 12 months'
           WHEN days < 730 THEN '1 to 2 years'
           ELSE 'over 2 years'
       END AS span
FROM counted_findings JOIN issues USING (repo, number) JOIN release_dates ON release = fixed_in
WHERE verdict = 'fixed' AND days IS NOT NULL;

-- The groups that each issue belongs to. Its age is that on the day of the latest sweep.
CREATE VIEW issue_groups AS
SELECT repo, number, 'all' AS dimension, 'all' AS name FROM issues
UNION ALL
SELECT repo, number, split_part(label, ':', 1), label
FROM (SELECT repo, number, unnest(list_distinct(labels)) AS label FROM issues)
WHERE starts_with(label, 'module:') OR starts_with(label, 'oncall:')
UNION ALL
SELECT repo, number, 'age',
       CASE
           WHEN days < 183 THEN 'under 6 months'
           WHEN days < 365 THEN '6 to 12 months'
           WHEN days < 730 THEN '1 to 2 years'
           WHEN days < 1461 THEN '2 to 4 years'
           WHEN days >= 1461 THEN 'over 4 years'
           ELSE 'undated'
       END
FROM (SELECT repo, number, (SELECT max(started_at) FROM sweeps)::DATE - created_at::DATE AS days FROM issues)
UNION ALL
SELECT repo, number, 'symptom', symptom FROM counted_findings WHERE symptom IS NOT NULL;

CREATE VIEW group_stats AS
SELECT dimension, name, count(*) AS issues,
       count(*) FILTER (verdict = 'fixed') AS fixed,
       count(*) FILTER (verdict IN ('reproduces', 'flaky')) AS broken,
       fixed / nullif(fixed + broken, 0) AS fixed_rate,
       count(broke_in) AS regressed,
       count(days) FILTER (days >= 0) AS timed_fixes,
       median(days) FILTER (days >= 0) AS median_days_to_fix
FROM issue_groups
LEFT JOIN counted_findings USING (repo, number)
LEFT JOIN (SELECT repo, number, broke_in FROM regressions) USING (repo, number)
LEFT JOIN (SELECT repo, number, days FROM fix_times) USING (repo, number)
GROUP BY dimension, name;

-- The matrix summed for each group and release. The rate is over the issues known to have had the bug by then.
CREATE VIEW group_release_stats AS
SELECT dimension, name, release, position, count(*) AS decided,
       count(*) FILTER (state = 'fixed' AND basis = 'measured') AS fixed_measured,
       count(*) FILTER (state = 'fixed' AND basis = 'inferred') AS fixed_inferred,
       count(*) FILTER (state = 'broken' AND basis = 'measured') AS broken_measured,
       count(*) FILTER (state = 'broken' AND basis = 'inferred') AS broken_inferred,
       count(*) FILTER (state = 'unaffected' AND basis = 'measured') AS unaffected_measured,
       count(*) FILTER (state = 'unaffected' AND basis = 'inferred') AS unaffected_inferred,
       count(*) FILTER (state = 'unknown') AS unknown,
       fixed_measured + fixed_inferred + broken_measured + broken_inferred AS affected,
       (fixed_measured + fixed_inferred) / nullif(affected, 0) AS fixed_rate,
       count(*) FILTER (change = 'fixed') AS newly_fixed,
       count(*) FILTER (change = 'broke') AS newly_broken,
       count(*) FILTER (NOT exact) AS inexact_changes
FROM release_matrix LEFT JOIN release_changes USING (repo, number, release, position)
JOIN issue_groups USING (repo, number)
GROUP BY dimension, name, release, position;

CREATE VIEW release_stats AS
SELECT * EXCLUDE (dimension, name) FROM group_release_stats WHERE dimension = 'all';

-- Each issue whose verdict a sweep changed. `before` is NULL for one that was swept for the first time.
CREATE VIEW verdict_changes AS
SELECT sweep, repo, number, lag(verdict) OVER (PARTITION BY repo, number ORDER BY id) AS before, verdict AS after
FROM (SELECT sweep, repo, number, max(id) AS id, arg_max(verdict, id) AS verdict FROM findings GROUP BY ALL)
QUALIFY before IS DISTINCT FROM after;

-- How each kind of proposal has fared. A closure counts as reopened once a sync finds the issue open after it.
CREATE VIEW track_record AS
SELECT kind,
       count(*) FILTER (state <> 'rejected') AS approved,
       count(*) FILTER (state = 'rejected') AS rejected,
       count(*) FILTER (state IN ('posted', 'undoing', 'undone')) AS posted,
       count(*) FILTER (state = 'undone') AS undone,
       count(*) FILTER (closure) AS closed,
       count(*) FILTER (closure AND ((NOT issues.closed AND updated_at > posted_at) OR last_posted > posted_at)) AS reopened
FROM (
    SELECT repo, number, kind, state, posted_at, state = 'posted' AND close IS NOT NULL AS closure,
           max(posted_at) OVER (PARTITION BY repo, number) AS last_posted
    FROM proposals
    WHERE state NOT IN ('nothing', 'proposed', 'superseded')
) JOIN issues USING (repo, number)
GROUP BY kind;
