"""All calls of a file, and the places where a library is used in a way that none of them accounts for."""

from collections.abc import Iterator

from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.migrate.calls import Call, calls_in, may_call
from ctxpolicy.migrate.clients import Clients
from ctxpolicy.migrate.libraries.forms import may_use_library
from ctxpolicy.migrate.libraries.reading import Libraries
from ctxpolicy.migrate.project import Project
from ctxpolicy.migrate.uses import Uses
from ctxpolicy.rewriting.syntax import SourceFile, Spot, children_of


class Survey:
    def __init__(self, project: Project) -> None:
        self._project, self._libraries = project, Libraries(project)
        self.clients = Clients(project)

    def files(self) -> Iterator[SourceFile]:
        """Those that may hold a call."""
        texts = self._project.texts
        return (self._project.file(path) for path, text in texts.items() if may_call(text) or may_use_library(text))

    def calls_in(self, file: SourceFile) -> list[Call]:
        direct = list(calls_in(self._project, self.clients, file)) if may_call(file.text) else []
        taken = {call.node.id for call in direct}
        return direct + [call for call in self._libraries.calls_in(file) if call.node.id not in taken]

    def candidates(self) -> Iterator[Spot]:
        return (spot for file in self.files() for spot in self._libraries.candidates(file))

    def untraced_settings(self, calls: list[Call]) -> dict[str, list[Spot]]:
        """By library in use. Any of its models may be the one that gets these settings."""
        found: dict[str, list[Spot]] = {call.route.library.key: [] for call in calls if call.route}
        for file in self.files() if found else ():
            for library, spot in self._libraries.untraced_settings(file):
                found.get(library, []).append(spot)
        return found


def untraced_setting() -> Finding:
    return finding("call_not_checked", "", "Settings are added here to a model that was not traced.")


def lines_read(calls: list[Call], uses: Uses) -> set[Spot]:
    """The lines that name a library or a URL for a call that was read. A URL that has other uses is not among them."""
    places = (place for call in calls if call.route for place in call.route.read)
    lines = set()
    for file, node, via, _ in places:
        if not any(map(uses.untraced, via)):
            name = next(iter(children_of(node)), node)
            lines |= {file.spot(node), Spot(file.path, name.end_point.row + 1)}
    return lines
