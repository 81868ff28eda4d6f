from jaxlat.cli.progress import Throttle


def test_snapshots_slow_down_as_they_cost_more():
    now, writes = [0.0], []

    def write():
        writes.append(now[0])
        now[0] += 0.0 if len(writes) < 3 else 1.0

    throttle = Throttle(lambda: now[0])
    while now[0] < 30:
        throttle.pending = write
        throttle.poll()
        now[0] += 0.5
    assert writes == [0, 2, 4, 25]
