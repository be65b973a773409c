"""The Triton form of an op, and the one place that chooses between forms."""
