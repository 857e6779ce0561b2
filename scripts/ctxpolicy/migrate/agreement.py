"""Calls that share a value change it together or not at all, and each must read afterwards as it was judged."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ctxpolicy.migrate.calls import Call
from ctxpolicy.migrate.libraries.survey import Survey
from ctxpolicy.migrate.moves import Move
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.splices import spliced


def agreed_texts(project: Project, calls: list[Call], moves: list[Move]) -> dict[Path, str]:
    """The new text of each file that changes. A move that cannot be made is given its obstacle."""
    _hold_disagreeing(calls, moves)
    _hold_partners(moves)
    for move in _misread(project, calls, moves):
        move.obstacle = "The rewritten source would not send the request that was checked."
    _hold_partners(moves)
    return _texts(project, moves)


def _going(moves: list[Move]) -> list[Move]:
    return [move for move in moves if move.splices and not move.obstacle]


def _hold_disagreeing(calls: list[Call], moves: list[Move]) -> None:
    """Each call that reads a node must want all the changes that any call wants of it."""
    # By call and then by node.
    wishes: defaultdict[int, dict[int, set[object]]] = defaultdict(dict)
    for move in moves:
        for splice in move.splices:
            wishes[move.call.node.id].setdefault(splice.place.node.id, set()).add(splice.change)
    changed = {node for by_node in wishes.values() for node in by_node}
    readers: defaultdict[int, dict[frozenset[object], Call]] = defaultdict(dict)
    for call in calls:
        for node in call.evaluation.visited.keys() & changed:
            readers[node].setdefault(frozenset(wishes[call.node.id].get(node, ())), call)
    for move in _going(moves):
        for node, wish in wishes[move.call.node.id].items():
            if other := next((call for theirs, call in readers[node].items() if theirs != wish), None):
                move.obstacle = _shares_with(other, "needs a different one")


def _hold_partners(moves: list[Move]) -> None:
    """A call that stays keeps its values, and so keeps the calls that share them."""
    changing: defaultdict[int, list[Move]] = defaultdict(list)
    for move in _going(moves):
        for splice in move.splices:
            changing[splice.place.node.id].append(move)
    held = [move for move in moves if move.obstacle]
    while held:
        move = held.pop()
        for node in move.call.evaluation.visited:
            for partner in changing.pop(node, ()):
                if not partner.obstacle:
                    partner.obstacle = _shares_with(move.call, "stays")
                    held.append(partner)


def _shares_with(other: Call, why: str) -> str:
    return f"It shares a value with the call at {other.spot.short}, which {why}."


def _misread(project: Project, calls: list[Call], moves: list[Move]) -> Iterator[Move]:
    """As when a removed argument uncovers one of the same name in a spread."""
    rewritten = Project({**project.texts, **_texts(project, moves)})
    survey = Survey(rewritten)
    going = {move.call.node.id: move for move in _going(moves)}
    by_file: defaultdict[Path, list[Call]] = defaultdict(list)
    for call in calls:
        by_file[call.file.path].append(call)
    for path in {move.call.file.path for move in going.values()}:
        before, after = by_file[path], survey.calls_in(rewritten.file(path))
        for index, call in enumerate(before):
            if move := going.get(call.node.id):
                parses = all(rewritten.file(each.place.file.path).is_sound for each in move.splices)
                if not parses or len(after) != len(before) or after[index].exchange.params != move.request:
                    yield move


def _texts(project: Project, moves: list[Move]) -> dict[Path, str]:
    by_file: defaultdict[Path, list[tuple[int, int, str]]] = defaultdict(list)
    for move in _going(moves):
        for splice in move.splices:
            by_file[splice.place.file.path].append((splice.start, splice.end, splice.text))
    return {path: spliced(project.file(path).data, splices) for path, splices in by_file.items()}
