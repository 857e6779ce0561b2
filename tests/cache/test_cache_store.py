"""The store against the documented rules of prompt caching. Every expected value is worked out."""

import pytest

from ctxpolicy.cache.store import CacheStore, Lookup, MarkedPrefix, Obstacle, bill
from ctxpolicy.core.usage import Tokens

MINUTES_5, HOUR = 300, 3600


def short(position):
    """A five-minute marker in a prompt of 1,000 tokens a position."""
    return MarkedPrefix(position, MINUTES_5, 1000 * (position + 1))


def long(position):
    return short(position)._replace(ttl=HOUR)


def send(store, now, *markers, readable=None, prompt=str):
    """One request: look up, then commit. Returns the position that it read, or -1."""
    hit = store.lookup(prompt, markers, now).position
    store.commit(prompt, markers, hit, now, readable)
    return hit


def hit_at(store, now, *markers, prompt=str):
    return store.lookup(prompt, markers, now).position


def passed(store, now, *markers):
    return [(position, why) for position, _, why in store.lookup(str, markers, now).passed]


def holding(*markers, now=0, readable=None):
    store = CacheStore()
    send(store, now, *markers, readable=readable)
    return store


def lives_until(store, last_second, marker):
    return (hit_at(store, last_second, marker), hit_at(store, last_second + 0.5, marker)) == (marker.position, -1)


def test_an_empty_cache_has_nothing_to_read():
    assert CacheStore().lookup(str, [short(3)], 0) == Lookup(position=-1, tokens=0, passed=())


def test_a_bare_lookup_is_a_miss_that_passed_nothing():
    assert Lookup() == (-1, 0, ())


def test_a_request_without_markers_reads_nothing():
    assert hit_at(holding(short(0)), 1) == -1


def test_a_hit_gives_the_size_that_was_written():
    assert holding(short(4)).lookup(str, [short(9)], 1) == Lookup(4, 5000, ())


def test_a_lookup_changes_nothing():
    store = holding(short(4))
    store.lookup(str, [short(4)], 200)
    assert lives_until(store, 300, short(4))


def test_only_a_marked_position_is_written():
    store = holding(short(2), short(6))
    assert [hit_at(store, 1, short(position)) for position in range(8)] == [-1, -1, 2, 2, 2, 2, 6, 6]


def test_another_prompt_finds_nothing():
    assert hit_at(holding(short(2)), 1, short(2), prompt=lambda position: ("other", position)) == -1


def test_the_documented_lookback_example():
    store = CacheStore()
    assert send(store, 0, short(10)) == -1
    assert send(store, 1, short(15)) == 10
    assert hit_at(store, 2, short(35)) == -1
    assert hit_at(store, 2, short(15), short(35)) == 15
    assert hit_at(holding(short(16)), 2, short(35)) == 16


@pytest.mark.parametrize(
    ("entry", "marker", "hit"),
    [(0, 0, 0), (0, 18, 0), (0, 19, 0), (0, 20, -1), (1, 20, 1), (1, 21, -1), (2, 21, 2), (5, 4, -1)],
)
def test_a_marker_tries_twenty_positions_itself_first(entry, marker, hit):
    assert hit_at(holding(short(entry)), 1, short(marker)) == hit


@pytest.mark.parametrize("marker", [0, 5, 18, 19, 20])
def test_no_position_before_the_first_is_tried(marker):
    asked = []
    CacheStore().lookup(asked.append, [short(marker)], 0)
    assert asked == list(range(marker, -1, -1))[:20]


@pytest.mark.parametrize("entry", [11, 15, 16, 20, 30])
def test_each_marker_has_a_window_of_its_own(entry):
    assert hit_at(holding(short(entry)), 1, short(30), short(35)) == entry


def test_the_longest_readable_prefix_wins():
    assert hit_at(holding(short(3), short(7), short(40)), 1, short(8), short(41)) == 40


@pytest.mark.parametrize(("marker", "lifetime"), [(short(2), 300), (long(2), 3600)])
def test_a_lifetime_runs_from_the_start_of_the_request_not_of_its_reply(marker, lifetime):
    assert lives_until(holding(marker, now=1000, readable=1240), 1000 + lifetime, marker)


def test_an_expired_entry_is_passed_for_a_live_one_and_explains_the_miss():
    store = holding(long(1), short(4))
    found = store.lookup(str, [short(6)], 301)
    assert (found.position, found.tokens) == (1, 2000)
    assert [(position, entry.tokens, why) for position, entry, why in found.passed] == [(4, 5000, Obstacle.EXPIRED)]


@pytest.mark.parametrize("entry", [11, 15, 16, 17, 30])
def test_an_entry_in_two_windows_is_passed_once(entry):
    assert passed(holding(short(entry)), 301, short(30), short(35)) == [(entry, Obstacle.EXPIRED)]


@pytest.mark.parametrize("entry", [0, 4])
@pytest.mark.parametrize(("make", "lifetime"), [(short, 300), (long, 3600)])
def test_a_read_by_lookback_renews_its_entry(entry, make, lifetime):
    store = holding(make(entry))
    assert send(store, 200, short(9)) == entry
    assert lives_until(store, 200 + lifetime, short(entry))


def test_a_read_at_the_marker_renews_its_entry():
    store = holding(short(4))
    assert [send(store, now, short(4)) for now in (250, 500, 750)] == [4, 4, 4]
    assert lives_until(store, 1050, short(4))


def test_a_miss_renews_nothing():
    store = holding(short(0))
    send(store, 200, short(30), prompt=lambda position: str(max(position, 0)))
    assert lives_until(store, 300, short(0))


@pytest.mark.parametrize("marker", [short(4), short(9)])
def test_a_request_that_is_logged_late_shortens_no_life(marker):
    store = holding(short(4))
    send(store, 200, short(4))
    send(store, 100, marker)
    assert lives_until(store, 500, short(4))


def test_a_marker_before_the_hit_is_renewed_too():
    store = holding(short(1), short(4))
    send(store, 200, short(1), short(4))
    assert lives_until(store, 500, short(1))


def test_a_five_minute_entry_renews_for_five_minutes_under_a_reader_that_asks_for_an_hour():
    store = holding(short(4))
    assert send(store, 100, long(4)) == 4
    assert lives_until(store, 400, short(4))


def test_an_hour_entry_keeps_its_hour_under_a_five_minute_reader():
    store = holding(long(4))
    assert send(store, 1000, short(4)) == 4
    assert lives_until(store, 4600, short(4))


@pytest.mark.parametrize("entry", [0, 3])
def test_a_five_minute_hit_does_not_count_before_an_hour_marker_that_misses(entry):
    store = holding(short(entry))
    assert hit_at(store, 10, long(entry + 1)) == -1
    assert passed(store, 10, long(entry + 1)) == [(entry, Obstacle.LIFETIME)]


def test_it_is_the_last_hour_marker_that_counts():
    assert hit_at(holding(short(3)), 10, long(1), long(5), short(8)) == -1


def test_a_five_minute_hit_counts_after_the_hour_markers():
    assert hit_at(holding(short(3)), 10, long(1), short(5)) == 3


def test_an_hour_hit_counts_before_an_hour_marker():
    assert hit_at(holding(long(3)), 10, long(5)) == 3


def test_an_entry_that_is_paid_for_again_as_an_hour_lives_an_hour():
    store = holding(short(3))
    assert send(store, 10, long(3), long(5)) == -1
    assert lives_until(store, 3610, short(3))


def test_an_hour_entry_that_is_written_again_for_five_minutes_keeps_its_hour():
    store = holding(long(3), readable=10)
    assert send(store, 5, short(3)) == -1
    assert lives_until(store, 3605, short(3))


@pytest.mark.parametrize(
    ("held", "marker", "lifetime"),
    [(short(4), long(1), 300), (long(4), long(1), 3600), (long(4), short(1), 300)],
)
def test_a_new_marker_inside_the_hit_is_not_billed_and_so_outlives_neither(held, marker, lifetime):
    store = holding(held)
    assert send(store, 100, marker, held) == 4
    assert lives_until(store, 100 + lifetime, short(1))


def test_a_new_marker_after_the_hit_has_its_own_lifetime():
    store = holding(long(1))
    send(store, 100, short(4))
    assert [hit_at(store, now, short(4)) for now in (400, 401)] == [4, 1]


def test_an_hour_marker_written_after_a_five_minute_read_lives_an_hour():
    store = holding(short(1))
    store.commit(str, [long(4)], 1, 100, None)
    assert lives_until(store, 3700, long(4))


def test_an_entry_is_readable_once_the_reply_begins():
    store = holding(short(2), now=10, readable=12)
    assert [hit_at(store, now, short(2)) for now in (10, 11.9, 12)] == [-1, -1, 2]
    assert passed(store, 11, short(2)) == [(2, Obstacle.PENDING)]


def test_with_no_time_for_the_reply_an_entry_is_readable_from_the_request():
    assert [hit_at(holding(short(2), now=10), now, short(2)) for now in (9, 10)] == [-1, 2]


def test_a_reply_that_begins_after_the_lifetime_leaves_nothing_to_read():
    store = holding(short(2), readable=400)
    assert [passed(store, now, short(2)) for now in (300, 400)] == [[(2, Obstacle.PENDING)], [(2, Obstacle.EXPIRED)]]


@pytest.mark.parametrize(("first", "second"), [(5, 8), (8, 5)])
def test_of_two_writers_the_first_to_reply_makes_the_entry_readable(first, second):
    store = holding(short(2), readable=first)
    send(store, 1, short(2), readable=second)
    assert [hit_at(store, now, short(2)) for now in (4, 5)] == [-1, 2]


def test_an_expired_entry_is_written_anew():
    store = holding(long(2))
    assert send(store, 4000, short(2), readable=4005) == -1
    assert passed(store, 4001, short(2)) == [(2, Obstacle.PENDING)]
    assert lives_until(store, 4300, short(2))


def test_a_read_in_the_last_second_is_no_new_write():
    store = holding(short(1), short(2))
    send(store, 300, short(1), short(2), readable=305)
    assert [hit_at(store, 301, short(position)) for position in (1, 2)] == [1, 2]


def test_the_latest_size_of_an_entry_stands():
    store = holding(short(2))
    send(store, 1, MarkedPrefix(2, MINUTES_5, 3100))
    assert store.lookup(str, [short(2)], 2).tokens == 3100


@pytest.mark.parametrize("now", [1, 1000])
def test_a_measured_size_outlasts_estimates_and_expiry(now):
    store = holding(short(2))
    store.measure("2", 2950)
    for later in (now, now + 1):
        send(store, later, short(2))
        assert store.lookup(str, [short(2)], later).tokens == 2950
    assert lives_until(store, now + 301, short(2))


def test_a_measured_entry_that_is_written_anew_has_a_new_life():
    store = holding(short(2))
    store.measure("2", 2950)
    send(store, 1000, long(2), readable=1005)
    assert passed(store, 1004, long(2)) == [(2, Obstacle.PENDING)]
    assert lives_until(store, 4600, long(2))


def test_measuring_writes_no_entry():
    store = CacheStore()
    store.measure("2", 2950)
    assert store.entries == {}


def test_the_entry_before_a_position_is_the_nearest_shorter_one():
    store = holding(short(0), short(2), short(40))
    assert [store.entry_before(str, position).tokens for position in (1, 2, 40, 41)] == [1000, 1000, 3000, 41_000]
    assert store.entry_before(str, 0) is None


def test_every_marker_is_written_after_one_that_is_new_or_known():
    store = holding(short(1))
    send(store, 1, short(0), short(1), short(2), short(3))
    assert [hit_at(store, 2, short(position)) for position in range(4)] == [0, 1, 2, 3]


def test_without_times_nothing_expires_and_nothing_is_pending():
    untimed = holding(short(2), now=None)
    assert [hit_at(untimed, now, short(2)) for now in (None, -(10**12), 10**12)] == [2, 2, 2]
    assert send(holding(short(2), readable=50), None, short(2)) == 2


def test_keep_alives_hold_the_marked_entries_until_a_lifetime_after_the_last():
    store = holding(long(1), short(3), short(5))
    store.renew(str, [long(1), short(2), short(5)], 1000)
    assert [hit_at(store, now, short(5)) for now in (1300, 1301)] == [5, 1]
    assert hit_at(store, 301, short(3)) == 1
    assert lives_until(store, 4600, short(1))


def test_an_early_keep_alive_shortens_no_life():
    store = holding(short(2), now=500)
    store.renew(str, [short(2)], 100)
    assert lives_until(store, 800, short(2))


def test_a_full_store_drops_what_expires_first():
    store = CacheStore(capacity=5)
    for position, marker in enumerate((long, short, short, long, short)):
        send(store, position, marker(100 * position))
    assert len(store.entries) == 5
    send(store, 5, short(500))
    kept = [position for position in range(0, 600, 100) if hit_at(store, 6, short(position)) == position]
    assert kept == [0, 200, 300, 400, 500]


@pytest.mark.parametrize(
    ("markers", "read", "expected"),
    [
        ([], 0, Tokens(uncached=10_000)),
        ([short(5)], 0, Tokens(uncached=4000, write_5m=6000)),
        ([long(5)], 0, Tokens(uncached=4000, write_1h=6000)),
        ([short(5)], 6000, Tokens(uncached=4000, read=6000)),
        ([short(2), short(5)], 3000, Tokens(uncached=4000, read=3000, write_5m=3000)),
        # A = 1,000, B = 4,000 and C = 9,000.
        ([long(0), long(3), short(8)], 1000, Tokens(uncached=1000, read=1000, write_5m=5000, write_1h=3000)),
        # No hour marker follows the hit, so B = A.
        ([long(1), short(8)], 5000, Tokens(uncached=1000, read=5000, write_5m=4000)),
        ([short(9)], 0, Tokens(write_5m=10_000)),
        # An estimate may put a marker past the end.
        ([short(10)], 0, Tokens(write_5m=11_000)),
    ],
)
def test_billing_by_the_three_positions(markers, read, expected):
    assert bill(markers, read, total=10_000) == expected
