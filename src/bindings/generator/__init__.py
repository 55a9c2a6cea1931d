"""Reads the API table and writes the bindings. src/bindings/README.md describes the table."""
