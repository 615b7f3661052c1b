"""A fit as one NetCDF file. docs/guides/saved-fits.md describes the format."""
