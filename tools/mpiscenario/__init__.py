"""Runs MPI jobs under a deadline and checks how they ended."""
