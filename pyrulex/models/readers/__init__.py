"""One reader for each library: how to copy a model's weights, and how to run the model itself."""
