from jaxlat.compiles import spans as xla


def test_overlapping_kernels_share_the_wall_time():
    shares = xla.wall_shares([xla.Interval("a", 0, 4), xla.Interval("b", 2, 6), xla.Interval("a", 8, 9)])
    assert shares == {"a": 4, "b": 3}


def test_a_late_end_event_is_not_charged_for_the_next_kernel():
    spans = [xla.Interval("fill", 0, 1), xla.Interval("loop", 1, 9), xla.Interval("end: fill", 9, 9)]
    spans += [xla.Interval("dot", 10, 11), xla.Interval("end: dot", 15, 15)]
    assert xla.run_seconds([spans], ["fill", "loop", "dot"]) == {"fill": 1, "loop": 8, "dot": 5}
