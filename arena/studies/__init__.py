"""Studies: a list of runs, a budget, and a way to score them.

`sweep` gives a grid, `tune` asks a sampler, and `compare` tunes and then repeats. All else is
shared: `study.py` has the folder and the running, `scoring.py` one run and its score, `results.py`
the tables, `figures.py` the figures, and `protocol.py` the paragraph for a paper.
"""
