"""Strict stand-ins for the providers' wire formats, one a module."""
