"""Below the release: which nightly and which commit changed a bug, and what any build does with the proven scripts."""
