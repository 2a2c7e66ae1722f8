"""`python -m olid_hf`, which `accelerate launch -m olid_hf` needs."""

from olid_hf.cli.app import main

if __name__ == "__main__":
    main()
