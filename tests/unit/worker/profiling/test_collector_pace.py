import gc

from jaxlat.worker.profiling.collector_pace import CollectorPace


def test_the_profilers_objects_put_off_one_collection_and_the_threshold_is_restored():
    before, pace = gc.get_threshold(), CollectorPace()
    with pace.kept():
        pace.discount(100_000)
        raised = gc.get_threshold()
        gc.collect(0)
        after_collecting = gc.get_threshold()
        pace.discount(100_000)
    assert (raised, after_collecting, gc.get_threshold()) == ((before[0] + 100_000, *before[1:]), before, before)


def test_a_threshold_that_the_program_chooses_meanwhile_stays():
    before, pace = gc.get_threshold(), CollectorPace()
    with pace.kept():
        gc.set_threshold(12345)
        pace.discount(10)
    chosen = gc.get_threshold()[0]
    gc.set_threshold(*before)
    assert chosen == 12345
