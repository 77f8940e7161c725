"""Runs attrirank's stages on Ray. Nothing here imports Ray until `session` has made that safe."""
