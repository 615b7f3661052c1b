"""How well a model predicts rows that it has not seen, and how models compare on that."""
