"""`olid-hf demo`: a review queue in the browser."""
