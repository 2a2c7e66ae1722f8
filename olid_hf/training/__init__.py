"""Recipes, and the one path that trains them."""
