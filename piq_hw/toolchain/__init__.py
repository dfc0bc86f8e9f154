"""Outside programs: finding them, running them and keeping what they build."""
