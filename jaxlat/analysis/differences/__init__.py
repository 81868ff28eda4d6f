"""Say how two programs differ, in the user's terms. It serves misses of the persistent cache, gates and `bisect`.

`sources.py` matches the statements of two versions of the source. `programs.py` compares two programs through that
matching, and `runs.py` pairs the programs of two runs and prices each difference. All take time linear in the outlines.
"""
