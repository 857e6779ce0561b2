"""The queue for places in flight, without threads."""

from ctxpolicy.live.slots import Slots


def joined(limit, count):
    slots = Slots(limit)
    return slots, [slots.join() for _ in range(count)]


def ready(queue):
    return [slot.ready.done() for slot in queue]


def test_without_a_limit_nobody_waits():
    assert ready(joined(None, 3)[1]) == [True, True, True]


def test_a_free_place_goes_to_the_longest_waiting():
    slots, queue = joined(2, 4)
    assert ready(queue) == [True, True, False, False]
    slots.leave(queue[1])
    assert ready(queue) == [True, True, True, False]


def test_leaving_twice_frees_one_place():
    slots, queue = joined(1, 3)
    slots.leave(queue[0])
    slots.leave(queue[0])
    assert ready(queue) == [True, True, False]


def test_a_waiter_that_gives_up_frees_no_place_and_is_passed_over():
    slots, queue = joined(1, 3)
    slots.leave(queue[1])
    slots.leave(queue[1])
    assert ready(queue) == [True, False, False]
    slots.leave(queue[0])
    assert ready(queue) == [True, False, True]


def test_a_wait_cannot_be_cancelled_behind_the_queues_back():
    assert not joined(1, 2)[1][1].ready.cancel()


def test_only_streams_that_hold_a_place_are_hurried():
    slots, (stream, _plain, waiting) = joined(2, 3)
    hurried = []
    stream.hurry, waiting.hurry = lambda: hurried.append("stream"), lambda: hurried.append("waiting")
    slots.hurry()
    assert hurried == ["stream"]


def test_a_loop_holds_every_place_only_when_all_are_taken_and_all_are_its_own():
    slots, loop = Slots(2), object()
    slots.join(loop)
    assert not slots.are_all_held_by(loop)
    other = slots.join()
    slots.join(loop)
    assert not slots.are_all_held_by(loop)
    slots.leave(other)
    assert slots.are_all_held_by(loop)
