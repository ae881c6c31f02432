"""From runs to a verdict: telling the bug from other failures, searching releases, and weighing the evidence."""
