"""A source tree: all its findings, and the rewrites that are known to reach nothing but checked calls."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import MAX_DOCUMENT_BYTES, read_head, read_text
from ctxpolicy.core.findings import Finding, Located, finding
from ctxpolicy.migrate import mentions
from ctxpolicy.migrate.agreement import agreed_texts
from ctxpolicy.migrate.calls import Call, may_call, unfollowed_calls, unsent_requests
from ctxpolicy.migrate.libraries import configs
from ctxpolicy.migrate.libraries.survey import Survey, lines_read, untraced_setting
from ctxpolicy.migrate.moves import Move, Mover
from ctxpolicy.migrate.new_replies import broken_by_thinking
from ctxpolicy.migrate.paths import is_log, neighbours, once_each
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.target import Options
from ctxpolicy.migrate.uses import Uses
from ctxpolicy.rewriting.splices import Rewrite
from ctxpolicy.rewriting.syntax import SUFFIXES, Spot
from ctxpolicy.wire.bodies import is_claude

MAX_FILE_BYTES = 2 * 2**20
_IMPORTS = re.compile(r"import\b|\brequire\b")


class Tree:
    """`found` is what the move would draw, and `left` what the rewrites do not repair."""

    def __init__(self, paths: list[Path], options: Options, logged: set[str]) -> None:
        """`logged` are the models of the requests that move in the same run."""
        self.found: list[Located] = []
        self.left: list[Located] = []
        self._target, self._facts, self._wanted = options.target, options.facts, options.wanted
        paths = once_each(paths)
        texts = dict(self._read(paths))
        project = Project({path: text for path, text in texts.items() if path.suffix in SUFFIXES})
        survey = Survey(project)
        calls = list(self._calls(survey))
        if self._target.only:
            self._check_choice(logged | {call.model for call in calls if is_claude(call.model)}, texts)
        uses = Uses(project, calls, _unparsed(paths, project))
        self._check_unsent(project, uses.followed)
        mover = Mover(options, project, calls, uses)
        moves = [mover.move(call) for call in calls if mover.is_judged(call)]
        unchosen = self._hold_merges(moves)
        self._hold_untraced(moves, survey.untraced_settings(calls))
        changed = agreed_texts(project, calls, moves)
        for move in moves:
            self._report(move)
        if moves and (unhandled := mentions.unhandled_stops(project.texts.values())):
            self._note(moves[0].call.spot, unhandled)
        for spot, broken in broken_by_thinking(texts, moves, self._target, self._facts):
            self._note(spot, broken)
        self._check_mentions(texts, moves)
        self._check_other_clients(texts, survey, lines_read(calls, uses))
        deployed = list(self._check_configs(texts, options))
        self.calls = len(moves) + len(deployed)
        self.models = {move.call.model for move in moves}.union(deployed) - unchosen
        self.rewrites = [Rewrite(path, texts[path], text) for path, text in changed.items()]
        self.found, self.left = _distinct(self.found), _distinct(self.left)

    def _note(self, spot: Spot, found: Finding, is_repaired: bool = False) -> None:
        self._add(self.found, spot, found)
        if not is_repaired:
            self._add(self.left, spot, found)

    def _add(self, findings: list[Located], spot: Spot, found: Finding) -> None:
        if self._wanted(found):
            findings.append(Located(str(spot.path), spot.line, found))

    def _read(self, paths: list[Path]) -> Iterator[tuple[Path, str]]:
        real = {path.resolve() for path in paths if not path.is_symlink()}
        folders = {folder for path in real for folder in path.parents}
        for path in paths:
            try:
                if not path.is_symlink():
                    if is_log(path):
                        raise CannotRun("It holds requests or a recording. Name it as a path to have it checked.")
                    yield path, _source_text(path)
                elif path.resolve() not in real and path.resolve() not in folders:
                    raise CannotRun("It is a symbolic link, and is not followed. Name what it leads to instead.")
            except CannotRun as error:
                self._note(Spot(path, 1), finding("file_not_checked", "", str(error)))

    def _calls(self, survey: Survey) -> Iterator[Call]:
        for file in survey.files():
            calls = survey.calls_in(file)
            if not (calls or may_call(file.text)):
                continue
            if not file.is_sound:
                self._note(Spot(file.path, 1), finding("file_not_checked", "", "Part of it could not be parsed."))
            for spot, reason in unfollowed_calls(survey.clients, file):
                self._note(spot, finding("value_unresolved", "", reason))
            for call in calls:
                if call.model and not is_claude(call.model):
                    self._note(call.spot, finding("call_not_checked", "/model", "Its model is not named as Claude."))
                yield call

    def _check_unsent(self, project: Project, followed: set[int]) -> None:
        for path, text in project.texts.items():
            if may_call(text):
                for spot in unsent_requests(project, project.file(path), followed):
                    self._note(spot, mentions.unchecked_call())

    def _hold_merges(self, moves: list[Move]) -> set[str]:
        """Where several models are in use, each was chosen for a reason. Returns the ids that `--from` must name.

        The target counts among them, or a second run would move what the first one left.
        """
        models = {move.call.model: self._facts.model(move.call.model) for move in moves if move.call.model}
        if self._target.only or not self._target.model or len({model.id for model in models.values()}) < 2:
            return set()
        unchosen = {
            name
            for name, model in models.items()
            if not any(self._target.is_model(each or "", self._facts) for each in (name, model.get("replacement")))
        }
        for move in moves:
            if move.call.model in unchosen:
                model = models[move.call.model]
                named = model.id if model.known else "ID"
                move.obstacle = f"The calls use several models. To move this one, pass --from {named}."
        return unchosen

    def _hold_untraced(self, moves: list[Move], untraced: dict[str, list[Spot]]) -> None:
        for spots in untraced.values():
            for spot in spots:
                self._note(spot, untraced_setting())
        for move in moves:
            if move.call.route and not move.obstacle and (spots := untraced[move.call.route.library.key]):
                move.obstacle = f"Its model may be the one that is given more settings at {spots[0].short}."

    def _report(self, move: Move) -> None:
        call = move.call
        is_held = bool(move.obstacle)
        for found in move.found:
            self._add(self.found, _spot_of(call, found), found)
        for found in move.found if is_held else move.remaining:
            self._add(self.left, _spot_of(call, found), found)
        for spot, gap in move.gaps:
            self._note(spot, gap)
        if is_held and (move.splices or move.request != call.exchange.params):
            self._note(call.spot, finding("call_not_moved", "", f"This call is left as it is. {move.obstacle}"))

    def _check_mentions(self, texts: dict[Path, str], moves: list[Move]) -> None:
        # By file and offset, the ids that calls were traced to, and whether each is replaced.
        traced: dict[tuple[Path, int], bool] = {}
        places = {
            (place.file.path, place.node.start_byte, place.node.end_byte): move.changes_model and not move.obstacle
            for move in moves
            if move.call.model and (place := move.call.evaluation.places["/model"])
        }
        for (path, start, end), is_replaced in places.items():
            traced.update({(path, offset): is_replaced for offset in range(start, end)})
        judge = mentions.Mentions(self._target, self._facts)
        for path, text in texts.items():
            for line, found, offset in judge.within(text):
                if offset is None or (path, offset) not in traced:
                    self._note(Spot(path, line), found)
                elif found.code != "model_untraced":
                    self._note(Spot(path, line), found, is_repaired=traced[path, offset])

    def _check_other_clients(self, texts: dict[Path, str], survey: Survey, read: set[Spot]) -> None:
        spots = list(survey.candidates())
        for path, text in texts.items():
            spots += [Spot(path, each.line) for each in mentions.other_clients(text, path.suffix in SUFFIXES)]
        for spot in spots:
            if spot not in read:
                self._note(spot, mentions.unchecked_call())

    def _check_configs(self, texts: dict[Path, str], options: Options) -> Iterator[str]:
        """Yields the model of each deployment that is judged."""
        for path, text in texts.items():
            if path.suffix in configs.SUFFIXES:
                config = configs.Config(text, options)
                for line, found in config.findings:
                    self._note(Spot(path, line), found)
                yield from config.models

    def _check_choice(self, called: set[str], texts: dict[Path, str]) -> None:
        """A `--from` that chooses nothing would leave every call unjudged, unless the tree was moved already."""
        target, facts = self._target, self._facts
        ids = called.union(*map(mentions.model_ids, texts.values()))
        is_moved = not ids or any(target.concerns(each, facts) for each in ids)
        for pattern in target.only:
            is_chosen = any(target._replace(only=(pattern,)).takes(each, facts) for each in ids)
            is_plausible = facts.model(pattern).known or "*" in pattern
            if not (is_chosen or (is_plausible and is_moved)):
                raise CannotRun(f"--from {pattern}: the source names no such model")


def _spot_of(call: Call, found: Finding) -> Spot:
    return call.spot_of("/betas" if found.code.startswith("beta_") and not found.path else found.path)


def _source_text(path: Path) -> str:
    with suppress(OSError):  # Reading the file reports it.
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CannotRun(f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
    return read_text(path)


def _unparsed(paths: list[Path], project: Project) -> dict[Path, str]:
    """The text of the code that may import from the project and is not part of it, whatever its encoding."""
    code = [path for path in paths if not path.is_symlink()]
    texts = {}
    for path in (*code, *neighbours(paths)):
        if path in project.texts or is_log(path):
            continue
        text = read_head(path, MAX_DOCUMENT_BYTES).decode(errors="replace")
        if _IMPORTS.search(text):
            texts[path] = text
    return texts


def _distinct(findings: list[Located]) -> list[Located]:
    """Calls that share a value would each report it, in the same words and at the same line."""
    unique = {(each.file, each.line, each.finding.code, each.finding.message): each for each in reversed(findings)}
    return list(reversed(unique.values()))
