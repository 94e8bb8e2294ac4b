"""A folder for each class, of text files or images."""

import os
from collections.abc import Iterator
from pathlib import Path

from mcflearn._io.files.errors import MAX_LINE, InputError, counted, shown
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import find_encoding, open_stream, read_lines
from mcflearn._io.files.table import Origin, Row, Table, tables_of

_IMAGE_SUFFIXES = {
    ".bmp",
    ".gif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
_SYSTEM_FILES = {"__macosx", "desktop.ini", "thumbs.db"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _IMAGE_SUFFIXES


def list_files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The files at any depth, in order of name, without hidden and system files."""
    if (real := Path(os.path.realpath(folder))) in above:
        raise InputError(f"{folder} links to a folder that holds it.")
    files = []
    try:
        for path in sorted(folder.iterdir()):
            if not path.name.startswith(".") and path.name.lower() not in _SYSTEM_FILES:
                files += list_files(path, (*above, real)) if path.is_dir() else [path]
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    return files


def _text(path: Path, options: ReadOptions) -> str:
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file.")
    texts, characters = [], 0
    with open_stream(path, str(path)) as stream:
        for _, text in read_lines(stream, options.encoding or find_encoding(stream)):
            texts.append(text)
            if (characters := characters + len(text)) > MAX_LINE:
                raise InputError(
                    f"{path}: longer than {MAX_LINE:,} characters, which is the limit."
                )
    return "".join(texts)


def read_folder(path: Path, layout: Layout, options: ReadOptions, size: int) -> Iterator[Table]:
    """Give the columns file, label, and text or image. A lone image counts as a folder of one."""
    folder, files = (path, list_files(path)) if path.is_dir() else (path.parent, [path])
    if not files:
        raise InputError(f"{layout.name} holds no files.")
    images = 2 * sum(map(is_image, files)) >= len(files)
    kind = "image" if images else "text"
    layout.format = f"{kind} files"
    if others := [file for file in files if is_image(file) != images]:
        layout.notes.append(
            f"{counted(len(others), 'file')} of another kind skipped, "
            f"such as {shown(others[0].name)}"
        )

    def rows() -> Iterator[Row]:
        for number, file in enumerate((file for file in files if is_image(file) == images), 1):
            parts = file.relative_to(folder).parts
            label = parts[0] if len(parts) > 1 else ""
            yield Row(number, [str(file), label, str(file) if images else _text(file, options)])

    name = options.text_column if not images and options.text_column else kind
    roles = {"file": "id", name: kind}
    return tables_of(
        ["file", "label", name], rows(), size, Origin(0, layout.name, "file"), roles=roles
    )
