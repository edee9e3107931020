"""Studies: a list of runs' specs, a budget and a score, which give one table of rows.

`sweep.py`, `tune.py` and `compare.py` only make the list. `terms.py` puts its rows on equal terms,
`study.py` has the folder and the running, `scoring.py` says how a run is scored, `jobs.py` is what
the workers do, `results.py` makes the tables, `findings.py` shows them, and `result_files.py`
writes them.
"""
