"""`olid-hf serve`: one model behind three HTTP protocols."""
