"""Code on disk: git, the sandbox, test runners and scanners."""
