"""Finding case files and fixture files."""

from pathlib import Path

from sandbox.errors import InputError

FIXTURE_SUFFIXES = (".yaml", ".yml", ".json", ".csv", ".tsv")


def files_below(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Files with these endings, in name order, leaving out whatever is hidden."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")):  # the second is a lock that Excel leaves
            continue
        if path.is_dir():
            leads_back = path.is_symlink() and folder.resolve().is_relative_to(path.resolve())
            if (
                not leads_back
                and not (path / "pyvenv.cfg").exists()
                and path.name != "node_modules"
            ):
                found += files_below(path, suffixes)
        elif path.suffix.lower() in suffixes:
            found.append(path)
    return found


def fixture_files(path: Path) -> list[Path]:
    files = files_below(path, FIXTURE_SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise InputError(f"holds no fixture file ({', '.join(FIXTURE_SUFFIXES)})", source=str(path))
    return files
