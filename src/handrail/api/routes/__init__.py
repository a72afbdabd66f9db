"""The routes, by area. A docstring here is the route's description in OpenAPI."""
