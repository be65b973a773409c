"""Trackers' exports to fixations, one file a format."""
