"""A report's timeline as Chrome trace events, which Perfetto opens."""

import json

from jaxlat.protocol.records import Span


def render(timeline: list[Span]) -> str:
    tracks = {track: number for number, track in enumerate(dict.fromkeys(span.track for span in timeline), 1)}
    names = [{"ph": "M", "name": "thread_name", "pid": 1, "tid": n, "args": {"name": t}} for t, n in tracks.items()]
    # Both ends are rounded, not the length, so that spans which nest or touch still do.
    slices = [
        {
            "ph": "X",
            "name": span.name,
            "cat": span.stage or span.track,
            "pid": 1,
            "tid": tracks[span.track],
            "ts": round(span.start * 1e6),
            "dur": round((span.start + span.seconds) * 1e6) - round(span.start * 1e6),
        }
        for span in timeline
    ]
    return json.dumps({"traceEvents": [*names, *slices], "displayTimeUnit": "ms"}) + "\n"
