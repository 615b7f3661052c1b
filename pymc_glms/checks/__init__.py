"""Does the model reproduce the data that it was fitted to?"""
