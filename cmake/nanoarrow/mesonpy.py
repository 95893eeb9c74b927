"""Stands in for the build backend of nanoarrow's Python bindings, during `pip download`.

pip asks a source package's backend for its metadata, and the real one compiles for a minute before
it answers. The package holds that metadata already.
"""

import shutil
from pathlib import Path


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    folder = Path(metadata_directory, "nanoarrow.dist-info")
    folder.mkdir()
    shutil.copy("PKG-INFO", folder / "METADATA")
    return folder.name
