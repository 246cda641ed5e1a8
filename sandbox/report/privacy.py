"""A report is passed around, so it names nobody's home folder."""

import re
from pathlib import Path
from typing import Any

from sandbox.evidence.manifest import Manifest
from sandbox.output.text import inert

_A_HOME = re.compile(r"/(?:home|Users)/[^/]+|/root(?=/)")


class Privacy:
    """Writes `~` for this user's home, and for that of whoever made the run."""

    def __init__(self, manifest: Manifest) -> None:
        homes = {str(Path.home()), *_A_HOME.findall(manifest.suite_path)[:1]} - {"/"}
        self._homes = sorted(homes, key=len, reverse=True)

    def text(self, text: str) -> str:
        for home in self._homes:
            if home in text:
                # A short one, such as /root, may also be the end of a URL or of another path.
                start = r"(?<!\w)" if home.count("/") == 1 else ""
                text = re.sub(rf"{start}{re.escape(home)}(?![\w-])", "~", text)
        return text

    def record(self, value: Any) -> Any:
        """Done before any text is clipped, which could cut a secret or a path in two."""
        if isinstance(value, dict):
            return {name: self.record(one) for name, one in value.items()}
        if isinstance(value, list):
            return list(map(self.record, value))
        return self.text(inert(value)) if isinstance(value, str) else value
