"""Fit the token constants in `knowledge/`."""

import argparse
import json
from pathlib import Path

from ctxpolicy.core.files import write_atomic
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import ROOT
from ctxpolicy.facts import load_facts
from ctxpolicy.tokens.frames import stated
from ctxpolicy.tokens.text import TextMeter
from tools.fit_tokens import texts
from tools.fit_tokens.frames import equation, fit_frames
from tools.fit_tokens.held_out import request_errors, text_errors
from tools.fit_tokens.pairs import fit_pairs
from tools.fit_tokens.recordings import read_recordings

_SAMPLES_PER_KIND = 6000
_SAMPLE_LENGTHS = (8, 1200)
_CHECKED_LENGTHS = (200, 4000)
_GENERATED_SAMPLES = 2000


def frames(corpus: Path) -> JsonObject:
    facts, meter = load_facts(), TextMeter("exact")
    recordings = [recording for recording in read_recordings(corpus) if recording.group != "remote"]
    models = [facts.model(recording.model) for recording in recordings]
    equations = [equation(*pair, meter) for pair in zip(recordings, models, strict=True) if pair[1].tokenizer]
    about = f"Tokens in each frame, from the usage of {len(equations):,} distinct recorded requests."
    return {"about": f"{about} Written by `python -m tools.fit_tokens frames`.", **fit_frames(equations)}


def pairs(folders: list[Path]) -> JsonObject:
    samples = [*texts.from_files(folders, _SAMPLES_PER_KIND, _SAMPLE_LENGTHS), *texts.generated(_GENERATED_SAMPLES)]
    fitted, meter = [sample.text for sample in samples if not sample.held_out], TextMeter("exact")
    tables = {
        tokenizer: fit_pairs(fitted, [meter.measure(text, tokenizer)[0] for text in fitted])
        for tokenizer in stated()["tokenizers"]
    }
    about = f"The cost of each pair of bytes, from ctok's count of {len(fitted):,} texts; tokens/quick.py reads it."
    return {"about": f"{about} Written by `python -m tools.fit_tokens pairs`.", "tokenizers": tables}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.fit_tokens", description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("frames", help="the API's framing").add_argument("corpus", type=Path, help="folder of recordings")
    jobs.add_parser("pairs", help="the quick tier").add_argument("folders", type=Path, nargs="+", help="sample files")
    parser.add_argument("--check", action="store_true", help="write nothing, and print the error on held-out data")
    args = parser.parse_args()
    if args.check and args.job == "frames":
        print(*request_errors([each for each in read_recordings(args.corpus) if each.group != "remote"]), sep="\n")
    elif args.check:
        print(*text_errors(texts.from_files(args.folders, _SAMPLES_PER_KIND // 4, _CHECKED_LENGTHS)), sep="\n")
    else:
        _write(args)


def _write(args: argparse.Namespace) -> None:
    name, document = ("fitted", frames(args.corpus)) if args.job == "frames" else ("pairs", pairs(args.folders))
    write_atomic(ROOT / "knowledge" / f"tokens-{name}.json", json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
