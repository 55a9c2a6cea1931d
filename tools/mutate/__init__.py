"""Measures the tests by planting one-line bugs in src/. docs/mutation.md describes it."""
