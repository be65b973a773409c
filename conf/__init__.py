"""Hydra configuration of the `saliency-torch` command."""
