"""One file an experiment. Import each from its file, so that a run loads only what it needs."""
