"""Prepares the environment. It runs before anything is installed, so it keeps to Python 3.6's standard library."""
