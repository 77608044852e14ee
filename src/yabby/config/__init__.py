"""The home's paths and the settings: their schema, loading, checking and saving."""
