import gc

from ctxpolicy.cli import main

if __name__ == "__main__":
    status = main()
    # On exit Python would search all that is loaded for cycles, only to free memory that the process gives up anyway.
    gc.freeze()
    raise SystemExit(status)
