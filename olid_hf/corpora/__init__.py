"""Public labelled sets: where they come from, and what their labels say."""
