"""Times every layer, solver, metric and experiment beside its peer. docs/performance.md has the method."""
