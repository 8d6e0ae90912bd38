"""Reading inputs, publishing a result and storing a model."""
