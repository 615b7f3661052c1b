"""The index of models and datasets. Nothing here imports PyMC."""
