"""Tells one state of the package's source files from another, for the cache of machine code."""

import hashlib
from pathlib import Path

_AFTER_THE_FIT = {"api", "checks", "crossval", "plots", "predict", "storage", "summaries"}
"""Compiled code cannot import these, so an edit to them needs no compiling. All others count."""


class Sources:
    """The files that compiled code can depend on, as they are now."""

    def __init__(self, package: Path) -> None:
        paths = filter(Path.is_file, package.rglob("*.py"))  # editors leave dangling links
        self.files = {
            name.as_posix(): package / name
            for name in sorted(path.relative_to(package) for path in paths)
            if name.parts[0] not in _AFTER_THE_FIT
        }
        self._stamps = self._current_stamps()
        digest = hashlib.sha256()
        for name, path in self.files.items():
            digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
        self.digest = digest.hexdigest()

    def are_unchanged(self) -> bool:
        """Whether `digest` still describes whatever Python has imported.

        After an edit or an upgrade, a running process may hold modules of both versions. Where the
        package was installed without its sources, one version cannot be told from another.
        """
        try:
            return bool(self.files) and self._current_stamps() == self._stamps
        except FileNotFoundError:
            return False

    def _current_stamps(self) -> list[tuple[int, int]]:
        return [(stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, self.files.values())]
