"""The graph that rules work on: what is known about it, and how it is changed."""
