"""The Ray that a run uses: a local one, or a cluster that takes jobs."""
