"""Run a model over a recording, score it and report."""
