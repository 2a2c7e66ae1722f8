"""How much of a file may be held in memory at once."""

from olid_hf.errors import OlidError

# For one row of any text file, and for a JSON document, which is read whole.
MOST_CHARACTERS = 100_000_000
MOST_WORKBOOK_BYTES = 250_000_000
# Real text packs about five to one.
MOST_PACKING = 100


def check_packing(name: str, packed: int, unpacked: int) -> None:
    """Refuse a small archive that unpacks to a huge one."""
    if unpacked > MOST_CHARACTERS and unpacked > MOST_PACKING * packed:
        raise OlidError(
            f"{name} unpacks to over {MOST_CHARACTERS // 10**6} MB and over {MOST_PACKING} times "
            "its own size, which real posts do not. If you trust it, save it as a plain .csv."
        )
