"""How much input the readers take. Each limit lies above what the API itself accepts."""

import gc

from ctxpolicy.files import MAX_DOCUMENT_BYTES

MAX_RECORD_BYTES = MAX_DOCUMENT_BYTES
MAX_NESTING = 200
# A gzip file may be of any size, but past one record's worth it may not swell by more than this.
MAX_GZIP_RATIO = 500
MAX_ALIAS_GROWTH = 20
# Requests or results held while they wait for their other half: one full batch.
MAX_BATCH_ITEMS = 100_000
MAX_PROBLEMS_KEPT = 1000

TOO_LARGE = f"larger than the limit of {MAX_RECORD_BYTES >> 20} MB"
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"


def too_deep(value: object) -> bool:
    """Whether parsed JSON passes the nesting limit. The collector lists a level's children at C speed."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = gc.get_referents(*level)
        if not level:
            return False
    return True
