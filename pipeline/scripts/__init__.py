"""From the text of an issue to scripts that can be run: finding, reviewing and repairing them."""
