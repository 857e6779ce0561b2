"""How much input the readers take, and how much of it they hold at once."""

# A gzip file may be of any size, but past one record's worth it may not swell by more than this.
MAX_GZIP_RATIO = 500
MAX_ALIAS_GROWTH = 20
# Requests or results held while they wait for their other half: one full batch.
MAX_BATCH_ITEMS = 100_000

# A line is written when its reply ends, so a long call lands among later ones.
LATE_SECONDS = 30 * 60
# The text of the calls that wait for earlier ones. Up to the first figure they wait for as long as the log lasts.
ALWAYS_SORTED_BYTES = 8 * 2**20
MAX_HELD_BYTES = 64 * 2**20
MAX_OPEN_FILES = 32
# More than a full batch, whose results have no times to bring two copies together.
CALLS_REMEMBERED = 120_000
