"""What tools leave in a checkout, and no commit should hold. A file that is tracked is never junk."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath

# Only names that no source has. A repository's .gitignore can take any of them back with `!`.
PATTERNS = (
    *("__pycache__/", "*.py[co]", ".venv", "*.egg-info/", ".eggs/", ".tox/", ".nox/", "__pypackages__/"),
    *(".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".ipynb_checkpoints/"),
    *(".coverage", ".coverage.*.*", "htmlcov/", "**/dist/*.whl", "**/dist/*.tar.gz"),
    *("node_modules", ".npm/", ".pnpm-store/", ".nyc_output/", ".eslintcache", "*.tsbuildinfo", "npm-debug.log*"),
    *(".next/", ".nuxt/", ".svelte-kit/", ".turbo/", ".parcel-cache/", ".vite/"),
    *(".gradle/", ".terraform/", ".DS_Store"),
)
# A folder of any name that holds one of these was made by a tool.
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", ".rustc_info.json", "CMakeCache.txt")
# A folder with a common name was made by a tool only if it holds what that tool writes.
_SIGNS = {
    "build/lib": ("../bdist.*",),
    "build/lib.*-*": ("*",),
    "build/temp.*-*": ("*",),
    "build/bdist.*": ("*",),
    "target": ("*/.fingerprint", "maven-status"),
    "coverage": ("lcov.info", "coverage-final.json"),
}


def without_junk(top: Path, untracked: Sequence[str], tracked_folders: set[str]) -> list[str]:
    @cache
    def is_junk(folder: PurePosixPath) -> bool:
        if not folder.name or str(folder) in tracked_folders:
            return False
        signs = [*_MARKERS, *(sign for name in _SIGNS if folder.match(name) for sign in _SIGNS[name])]
        return is_junk(folder.parent) or any(any((top / folder).glob(sign)) for sign in signs)

    return [path for path in untracked if not is_junk(PurePosixPath(path).parent)]
