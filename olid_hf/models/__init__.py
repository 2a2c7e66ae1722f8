"""The code that is copied into each checkpoint. It is flat, and imports no other part of ours."""
