"""Generated scenes, and observers with known preferences."""
