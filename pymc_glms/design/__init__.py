"""A table and formulas to checked arrays. All data, fitted or new, comes in through here."""
