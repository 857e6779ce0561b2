"""One run of a migration over logs and source files: what it finds, what it would rewrite, and the writing."""

from pathlib import Path

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.findings import Located
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.outputs import Outputs
from ctxpolicy.core.own_files import is_report_file
from ctxpolicy.migrate.target import Options, differences
from ctxpolicy.migrate.traffic import Traffic, held_files, trace_text
from ctxpolicy.readers import Log
from ctxpolicy.rewriting.converse import NO_CONVERSE_FORM
from ctxpolicy.rewriting.request_files import RequestFiles
from ctxpolicy.rewriting.splices import Rewrite, exchange_diff, rewrites

_LOG_SUFFIXES = (".jsonl", ".ndjson", ".gz", ".har", ".json")


def sources_and_logs(names: list[str], own_facts: Path | None) -> tuple[list[Path], list[str]]:
    """The parsers are needed for source only, so requests can be moved where nothing is installed."""
    try:
        from ctxpolicy.migrate.paths import source_files
    except ModuleNotFoundError:
        if all(name.endswith(_LOG_SUFFIXES) for name in names):
            return [], names
        raise
    sources: list[Path] = []
    logs: list[str] = []
    for name in names:
        # Reports and facts name models too, and are no settings of the application.
        found = [path for path in source_files(Path(name)) if not is_report_file(path)]
        found = [path for path in found if not (own_facts and path.samefile(own_facts))]
        sources += found
        if not found:
            logs.append(name)
    return list(dict.fromkeys(sources)), logs


class Migration:
    """`found` is what the move would draw, and `left` what remains once the files are rewritten.

    `refused` are the files that may never be rewritten, with the reason, and `held` those that wait for a repair, with
    the codes of their errors. `merged_models` would all become one, though the user has not said which to move.
    """

    def __init__(self, sources: list[Path], log: Log, options: Options) -> None:
        self._options = options
        traffic, request_files = Traffic(options), RequestFiles(log)
        self.moved = list(traffic.move(request_files.exchanges())) if log.paths else []
        self.totals, self.unknown_models = traffic.totals, sorted(traffic.unknown_models)
        self.without_bodies = request_files.without_bodies
        formless = {each.before.file: NO_CONVERSE_FORM for each in self.moved if not each.keeps_form}
        self.refused = formless | request_files.refusals(log.files)
        self._unsent = [each for each in self.moved if each.before.file not in self.refused]
        self.held = held_files(self._unsent)
        self.found: list[Located] = []
        self.left: list[Located] = []
        self._locate_findings()
        going = (each for each in self._unsent if each.before.file not in self.held)
        self.request_rewrites = list(rewrites((each.before, each.repair.exchange) for each in going))
        self.source_rewrites: list[Rewrite] = []
        self.written: list[str] = []
        self._models = set(traffic.models)
        if sources:
            self._move_sources(sources)
        elif options.target.only and not (traffic.models or traffic.unknown_models):
            raise CannotRun(f"--from {', '.join(options.target.only)}: no request is for such a model")

    def _locate_findings(self) -> None:
        for each in self.moved:
            file, line, repair = each.before.file, each.before.line, each.repair
            self.found += [Located(file, line, found) for found in repair.found]
            left = repair.found if file in self.held else repair.remaining
            self.left += [Located(file, line, found) for found in left]

    def _move_sources(self, sources: list[Path]) -> None:
        from ctxpolicy.migrate.tree import Tree

        tree = Tree(sources, self._options, logged=self._models)
        self.found += tree.found
        self.left += tree.left
        self._models |= tree.models
        self.source_rewrites = tree.rewrites
        self.totals.calls, self.totals.files = tree.calls, len(sources)

    @property
    def merged_models(self) -> list[str]:
        target = self._options.target
        models = {self._options.facts.model_of(each.before).id for each in self._unsent}
        return sorted(models) if target.model and not target.only and len(models) > 1 else []

    @property
    def changes(self) -> dict[str, list[str]]:
        """For each model that is moved, what differs at the target besides the rules."""
        facts, target = self._options.facts, self._options.target
        ids = sorted({facts.model(name).id for name in self._models if name})
        return {name: list(differences(facts.model(name), facts.model(target.model or name))) for name in ids}

    @property
    def has_errors(self) -> bool:
        """In the files as they are now, rewritten or not."""
        in_refused = [each for each in self.found if each.file in self.refused]
        standing = self.left + in_refused if self.written else self.found
        return bool(self.held) or any(each.finding.severity == "error" for each in standing)

    def write(self, outputs: Outputs, in_place: bool, trace: Path | None) -> None:
        """`trace` is where to save the repaired requests, and has been claimed."""
        if trace and not self.moved:
            if not self.unknown_models:
                raise CannotRun(f"--out {trace}: the input has no request bodies, so there is nothing to write there")
            refusal = f"--out {trace}: no request was moved, so there is nothing to write there"
            raise CannotRun(f"{refusal}. {unknown_note(self.unknown_models[0])}")
        changed = []
        if in_place:
            if self.merged_models:
                raise CannotRun(merging_note(self.merged_models))
            outputs.refuse_changed(map(Path, {each.before.file for each in self._unsent}))
            changed = self.request_rewrites + self.source_rewrites
        copies = {trace: trace_text(self.moved, self._options.facts.today)} if trace else {}
        outputs.write(copies, in_place={rewrite.path: rewrite.content() for rewrite in changed})
        self.written = [str(rewrite.path) for rewrite in changed]

    def source_diffs(self) -> dict[str, list[str]]:
        if not self.source_rewrites:
            return {}
        from ctxpolicy.migrate.shown import source_diff

        return {str(rewrite.path): source_diff(rewrite) for rewrite in self.source_rewrites}

    def as_json(self) -> JsonObject:
        unrepaired = {(file, line, found.code, found.path) for file, line, found in self.left}
        findings = []
        for file, line, found in self.found:
            is_repaired = (file, line, found.code, found.path) not in unrepaired
            findings.append({"file": file, "line": line, **found.as_json(), "repaired": is_repaired})
        diffs: dict[str, list[str]] = {str(rewrite.path): [] for rewrite in self.request_rewrites}
        for each in self._unsent:
            # The file's own lines would show whole requests, credentials and all.
            if (name := str(Path(each.before.file))) in diffs:
                diffs[name] += exchange_diff(each.before, each.repair.exchange)
        return {
            "changes": self.changes,
            "totals": self.totals.as_json(),
            "written": self.written,
            "findings": findings,
            "requests": [each.as_json() for each in self.moved],
            "diffs": diffs | self.source_diffs(),
            "not_moved": self.held,
            "not_written": self.refused,
            "unknown_models": self.unknown_models,
            "merged_models": self.merged_models,
        }


def unknown_note(model: str) -> str:
    return f"Requests for {model:.80} are not moved: the facts do not know it. To move them, name it with --from."


def merging_note(models: list[str]) -> str:
    return f"The requests are for {', '.join(models)}. Say which to move with --from ID, or --from '*' for all."
