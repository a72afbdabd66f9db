"""The program that runs in each sandbox.

It starts as the top-level package `inside` on a bare interpreter, so it imports only the standard library and,
relatively, itself. Hundreds run at once, which is why it avoids the larger modules such as pathlib and asyncio.
"""
