"""PyTensor cannot be imported without a folder to write in, which a read-only home lacks."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path


def ensure_compile_folder() -> None:
    """Point PyTensor at a private temporary folder if its default one cannot be written."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "pytensor" in sys.modules or "compiledir" in flags or sys.platform == "win32":
        return
    folder = Path(os.path.expanduser("~/.pytensor"))
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if existing.is_dir() and os.access(existing, os.W_OK | os.X_OK):
        return
    temporary = tempfile.mkdtemp(prefix="pytensor-")
    owner = os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(temporary, ignore_errors=True))
    os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={temporary}".lstrip(",")
