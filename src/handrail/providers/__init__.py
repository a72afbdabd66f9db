"""The provider process, which alone loads pydantic-ai and the providers' libraries. `models` starts it and talks to it.

They take a second to import. In a process of their own they do so on another core, while handrail opens the database,
clones the repository and tries its tests. It keeps only caches, and ends when handrail does.
"""
