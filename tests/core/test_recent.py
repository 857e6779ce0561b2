import sys
from concurrent.futures import ThreadPoolExecutor

from ctxpolicy.core.recent import Recent


def filled(keys, **options):
    recent = Recent(**options)
    for key in keys:
        recent.put(key, key)
    return recent


def test_past_its_capacity_it_forgets_the_oldest_eighth_and_says_which():
    forgotten = []
    recent = filled(range(16), capacity=16, on_forgotten=forgotten.append)
    assert (len(recent), forgotten) == (16, [])
    recent.put(16, 16)
    assert (list(recent), forgotten) == (list(range(3, 17)), [0, 1, 2])


def test_what_is_put_again_or_renewed_is_the_newest():
    recent = filled("abca", capacity=3)
    assert (recent.renew("b"), recent.renew("x")) == ("b", None)
    recent.put_all("de", "d")
    assert recent == {"b": "b", "d": "d", "e": "d"}


def test_weight_is_counted_in_and_out():
    recent = filled(["aaa", "bb", "aaa"], capacity=6, weigh=len)
    assert (recent.take("bb"), recent.take("bb")) == ("bb", None)
    recent.put("ccc", "ccc")
    assert list(recent) == ["aaa", "ccc"]
    recent.put("d", "d")
    assert list(recent) == ["ccc", "d"]


def test_the_last_use_may_be_in_the_value():
    assert list(filled([5, 1, 9, 7], capacity=3, last_use=float)) == [5, 9, 7]


def test_threads_keep_its_weight_true():
    recent, interval = Recent(200, weigh=len), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda step: [recent.put(key % 300, "x" * step) for key in range(5000)], range(1, 5)))
    finally:
        sys.setswitchinterval(interval)
    assert sum(map(len, recent.values())) == recent._weight <= 200
