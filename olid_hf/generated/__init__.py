"""Text that a model wrote or that a rule alters, for training and for audits."""
