"""A run without its orchestrator: the stages, the store, publishing and verifying."""
