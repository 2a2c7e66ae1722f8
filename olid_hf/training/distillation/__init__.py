"""Training a built-in model on labels that teachers complete."""
