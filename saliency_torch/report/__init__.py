"""Tables and maps to figures and one HTML page."""
