"""Runs each snippet of a JSON file, and tells the server which is next and how it ended."""

import json
import sys
import urllib.request
from pathlib import Path

snippets, server = sys.argv[1:]


def tell(**note):
    urllib.request.urlopen(f"{server}/note", json.dumps(note).encode()).close()


for name, source in json.loads(Path(snippets).read_text()).items():
    tell(starts=name)
    try:
        exec(source.replace("https://api.anthropic.com", server), {})
    except Exception as error:
        tell(raised=f"{type(error).__name__}: {error}")
