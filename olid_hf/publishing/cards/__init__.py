"""Model cards for the Hub. Every figure in one comes from a record."""

from olid_hf.publishing.cards.card import write_run_card

__all__ = ["write_run_card"]
