"""The table kind: numeric columns or vectors to features, and clusters named by their means."""
