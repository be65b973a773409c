"""Labelling tools' files to outlines, one file a format."""
