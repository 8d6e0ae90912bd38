"""Silhouette, agreement and similarity."""
