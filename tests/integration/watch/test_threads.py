"""The sampling thread must not harm the one that it looks at."""

import gc
import sys
import threading

from jaxlat.host.threads import uncollected
from jaxlat.worker.profiling.call_tree import CallTree


def test_a_frames_variables_are_read_by_its_own_thread():
    tree, readers = CallTree(), []

    def traced():
        sampler = threading.Thread(target=tree.locate, args=[sys._getframe()])
        sampler.start()
        sampler.join()

    with tree.following(sys._getframe(), lambda frame: readers.append((threading.get_ident(), frame.f_code.co_name))):
        traced()
    assert set(readers) == {(threading.get_ident(), "traced")}


def test_the_collector_stays_off_until_the_last_pause_ends():
    uncollected.__enter__()
    with uncollected:
        uncollected.__exit__()
        assert not gc.isenabled()
    assert gc.isenabled()
