"""Print the lowest version of each dependency that pyproject.toml declares, for pip."""

import re
import tomllib
from pathlib import Path

for needed in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    print(re.sub(r">=([^,]+).*", r"==\1", needed))
