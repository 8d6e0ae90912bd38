"""The text kind: documents to TF-IDF features, and clusters named by their terms."""
