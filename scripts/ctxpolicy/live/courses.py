"""Finds the course that steers a request: its route's or, where routes come and go, one that the newcomers share.

An application that puts a document in its system prompt opens a route for each. None lasts long enough to learn
from, and each would pay for a first write just as it ends.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.live.course import Course
from ctxpolicy.traffic.routes import ROUTES_KEPT, Routes

# In a family that has opened this many routes, each further one is pooled for its first requests.
_ROUTES_APART, _REQUESTS_POOLED = 3, 12
# All routes together keep as many samples as eight may. They are weighed once in so many requests.
_PARTS_KEPT_IN_ALL, _WEIGHED_EVERY = 400_000, 64


@dataclass(slots=True)
class _Family:
    """The unnamed routes with one model and one set of tools, which all have markers of their own or all have none."""

    pool: Course
    routes: int = 0


class Courses:
    """It takes no lock."""

    def __init__(self, facts: Facts, new_course: Callable[[], Course]) -> None:
        self._routes, self._new_course = Routes(facts, new_course), new_course
        self._families: Recent[tuple[str, str | None, bool], _Family] = Recent(ROUTES_KEPT)
        self._placed = 0

    def __iter__(self) -> Iterator[Course]:
        courses = (*self._routes.open.values(), *(family.pool for family in self._families.values()))
        return (course for course in courses if course.requests)

    def place(self, written: Exchange, is_learned: bool, is_marked: bool) -> Course:
        course = self._routes.place(written)
        self._placed += 1
        if is_learned and self._placed % _WEIGHED_EVERY == 0:
            self._trim_samples()
        if is_learned and not course.is_named and course.requests_placed == 1:
            family = self._family_of(course, is_marked)
            family.routes += 1
            course.pool = family.pool if family.routes > _ROUTES_APART else None
        if course.pool and course.requests_placed > _REQUESTS_POOLED:
            course.learned, course.pool = course.pool.learned, None
        return course.pool or course

    def _trim_samples(self) -> None:
        """The route that holds most gives way, so that a busy one does not wipe out a quiet one's evidence."""
        held = [course.samples for course in self]
        excess = sum(samples.weight for samples in held) - _PARTS_KEPT_IN_ALL
        while excess > 0:
            most = max(held, key=attrgetter("weight"))
            before = most.weight
            for number in list(most)[: len(most) // 4 + 1]:
                most.take(number)
            excess -= before - most.weight

    def _family_of(self, course: Course, is_marked: bool) -> _Family:
        family = self._families.get(key := (course.model, course.tools, is_marked))
        if family is None:
            family = _Family(self._new_course())
            family.pool.name, family.pool.model = f"routes like {course.name}", course.model
        self._families.put(key, family)
        return family
