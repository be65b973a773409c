"""The steps that take the recording of any format to fixations. `trackers.reader` puts them in order."""
