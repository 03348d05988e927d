"""One rule in each file. They are found by being here; see docs/architecture.md."""
