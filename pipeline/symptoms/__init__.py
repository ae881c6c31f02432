"""One module for each way in which a bug shows, listed in ways.py, and what they share."""
