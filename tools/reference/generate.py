"""Generates the reference from the public headers, into FOLDER/html and FOLDER/man3."""

import argparse
import shutil
from pathlib import Path

import headers
import man
import web


def emptied(folder: Path) -> Path:
    """A name that has left the headers must leave the reference too."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, help="the folder that holds edo/")
    parser.add_argument("version")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()

    found = headers.read_all(arguments.include)
    if not found:
        parser.error(f"{arguments.include} holds no header")
    headers.lay_out(found, web.WIDTH)
    web.write(found, emptied(arguments.folder / "html"), arguments.version)
    headers.lay_out(found, man.WIDTH)
    man.write(found, emptied(arguments.folder / "man3"), arguments.version)


if __name__ == "__main__":
    main()
