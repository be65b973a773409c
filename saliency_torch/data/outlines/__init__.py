"""Labelling tools' files to outlines, one file a format.

A format's file turns what was saved into `Drawing`s, and raises a `ValueError` that says what is wrong with "it".
`signatures.py` tells the formats apart, and `reader.py` gives the drawings to their images.
"""
