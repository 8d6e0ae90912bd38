"""Tokens, vocabulary and TF-IDF."""
