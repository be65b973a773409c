"""Designs on which the experiments' findings are checked, one file an experiment. Each file lists its `DESIGNS`."""
