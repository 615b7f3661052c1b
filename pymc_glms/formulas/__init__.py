"""Formula text to terms. Nothing here sees any data, and no text is ever evaluated as Python."""
