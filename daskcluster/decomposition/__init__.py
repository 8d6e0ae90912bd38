"""Scaling, PCA, SVD and factor analysis."""
