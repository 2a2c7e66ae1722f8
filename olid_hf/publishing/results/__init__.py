"""The results page, and everything else in a checkout that is generated from its records."""

from olid_hf.publishing.results.checkout import write_results

__all__ = ["write_results"]
