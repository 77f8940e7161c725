"""The settings of a run, their presets, and the TOML files that hold them."""
