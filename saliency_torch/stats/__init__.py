"""Score tables to statistical tests. Only this folder imports pingouin."""
