"""The minimizer beside Shrink Ray."""
