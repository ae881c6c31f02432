ALTER TABLE proposals ADD COLUMN reason VARCHAR DEFAULT '';  -- why it was rejected
ALTER TABLE proposals ADD COLUMN batch_note BOOLEAN DEFAULT false;  -- the note came with the approval, and goes with it
ALTER TABLE proposals ADD COLUMN basis JSON;  -- the issue and the finding as they were at the approval

CREATE OR REPLACE VIEW current_proposals AS
SELECT * FROM proposals WHERE id IN (SELECT max(id) FROM proposals GROUP BY repo, number);

-- A batch is what one person approved in one step. A proposal belongs to that of its latest approval.
CREATE VIEW batch_members AS
SELECT dense_rank() OVER (ORDER BY first_entry) AS batch, logged_at AS approved_at, actor AS approved_by, proposal
FROM (SELECT *, min(id) OVER (PARTITION BY logged_at, actor) AS first_entry FROM audit_log WHERE event = 'approved')
QUALIFY id = max(id) OVER (PARTITION BY proposal);

-- A proposal's action type is its kind, or for one that only changes labels, that change: one label can be right
-- nearly always, and another seldom.
CREATE VIEW action_types AS
SELECT id,
       CASE WHEN kind IN ('labels', 'triaged')
            THEN concat_ws('; ', 'remove label: ' || nullif(array_to_string(remove_labels, ', '), ''),
                                 'refresh label: ' || nullif(array_to_string(refresh_labels, ', '), ''),
                                 'add label: ' || nullif(array_to_string(add_labels, ', '), ''))
            ELSE kind END AS action
FROM proposals;

-- How each action type has fared. A closure counts as reopened once a sync finds the issue open after it.
CREATE OR REPLACE VIEW track_record AS
SELECT kind, action,
       count(*) FILTER (state <> 'rejected') AS approved,
       count(*) FILTER (state = 'rejected') AS rejected,
       count(*) FILTER (state IN ('posted', 'undoing', 'undone')) AS posted,
       count(*) FILTER (state = 'undone') AS undone,
       count(*) FILTER (closure) AS closed,
       count(*) FILTER (closure AND ((NOT issues.closed AND updated_at > posted_at) OR last_posted > posted_at)) AS reopened
FROM (
    SELECT repo, number, kind, action, state, posted_at, state = 'posted' AND close IS NOT NULL AS closure,
           max(posted_at) OVER (PARTITION BY repo, number) AS last_posted
    FROM proposals JOIN action_types USING (id)
    WHERE state NOT IN ('nothing', 'proposed', 'superseded')
) JOIN issues USING (repo, number)
GROUP BY kind, action;

-- Until now, only the audit log had the reasons.
UPDATE proposals SET reason = given.detail
FROM (SELECT proposal, arg_max(detail, id) AS detail FROM audit_log WHERE event = 'rejected' GROUP BY proposal) given
WHERE given.proposal = proposals.id AND state = 'rejected';
