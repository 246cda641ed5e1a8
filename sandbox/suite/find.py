"""Which suite a command means."""

from pathlib import Path

from sandbox.errors import InputError

SUITE_FILES = ("suite.yaml", "suite.yml")


def bundled_suite() -> Path:
    """Northwind's suite: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    packed = package / "bundled"
    return (packed if packed.is_dir() else package.parent) / "scenarios" / "suite.yaml"


def find_suite(named: str | Path | None = None) -> Path:
    """The suite.yaml that is named, or else the one here, in ./scenarios, or the bundled one."""
    if named is None:
        return _inside(Path()) or bundled_suite()
    path = Path(named)
    if path.is_file():
        return path
    if found := _inside(path):
        return found
    raise InputError(f"{path} holds no suite.yaml" if path.is_dir() else f"{path} does not exist")


def _inside(folder: Path) -> Path | None:
    # Any letter case counts: to miss a Suite.yaml would be to run, and pass, the bundled suite.
    for place in folder, folder / "scenarios":
        for path in sorted(place.iterdir()) if place.is_dir() else ():
            if path.name.lower() in SUITE_FILES:
                return path
    return None
