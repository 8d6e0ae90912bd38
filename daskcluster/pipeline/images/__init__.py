"""The image kind: pixels become distinct colours with counts, clustered by weight."""
