-- Each time that an issue went from the bug to a pass, or back. A change is `fixed` only in the release that the issue
-- is "fixed in", so that the figures agree with that filter. `exact` is false when a release between the two tells
-- nothing, so that the change may have come earlier.
CREATE OR REPLACE VIEW release_changes AS
SELECT repo, number, if(lasts, fixed_in, next_release) AS release, if(lasts, ladder.position, next_position) AS position,
       CASE WHEN lasts THEN 'fixed' WHEN next_outcome = 'pass' THEN 'fixed_for_a_while' ELSE 'broke' END AS change,
       if(lasts, ladder.position, next_position) = run + 1 AS exact,
       state = 'fixed' AS regression
FROM (
    SELECT repo, number, state, next_outcome, next_release, next_position, fixed_in, t.position AS run,
           next_outcome = 'pass' AND fixed_in IS NOT NULL AND run = max(run) OVER (PARTITION BY repo, number) AS lasts
    FROM telling_outcomes t JOIN standings USING (repo, number)
    WHERE next_outcome <> outcome
)
LEFT JOIN ladder ON ladder.release = fixed_in;

-- The matrix summed for each group and release. The rate is over the issues known to have had the bug by then.
CREATE OR REPLACE VIEW group_release_stats AS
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
       count(*) FILTER (NOT exact) AS inexact_changes,
       count(*) FILTER (change = 'fixed_for_a_while') AS fixed_for_a_while
FROM release_matrix LEFT JOIN release_changes USING (repo, number, release, position)
JOIN issue_groups USING (repo, number)
GROUP BY dimension, name, release, position;

CREATE OR REPLACE VIEW release_stats AS
SELECT * EXCLUDE (dimension, name) FROM group_release_stats WHERE dimension = 'all';

-- A message alone does not make two issues one bug. A finding's diagnosis names its duplicates.
DROP VIEW likely_duplicates;
