"""HTML: reports of runs, and summaries for notebooks."""
