"""What travels with a checkpoint. Flat, and imports nothing else from the package."""
