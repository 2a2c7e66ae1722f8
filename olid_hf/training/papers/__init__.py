"""What only the two papers need."""
