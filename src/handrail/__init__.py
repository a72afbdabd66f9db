"""A team of AI agents that takes a request to tested code on a branch."""
