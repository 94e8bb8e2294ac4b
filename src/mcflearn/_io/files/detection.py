"""Telling a file's format from its name and first bytes, and naming those that are not read."""

import re
from pathlib import Path

from mcflearn._io.files.errors import InputError

_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".svm": "svmlight",
    ".svmlight": "svmlight",
    ".libsvm": "svmlight",
}
_PACKED = re.compile(r"\.(?:gz|bz2|xz|zip|zst)$")
_SIGNATURES = {b"PK\x03\x04": "xlsx", b"PAR1\x15": "parquet"}

_CONVERT, _UNPACK = "Save it as CSV or Parquet.", "Unpack it first."
_MARK = rb"(?:\xef\xbb\xbf)?"
# What each format is called, how it starts, and what to do about it.
_UNREAD = (
    ("an xls or encrypted workbook", rb"\xd0\xcf\x11\xe0", "Save it as plain xlsx."),
    ("an OpenDocument file", rb"PK\x03\x04.{26}mimetype", "Save it as xlsx or CSV."),
    ("an xlsb workbook", rb"PK\x03\x04.*xl/(?:_rels/)?workbook\.bin", "Save it as xlsx."),
    ("a Word document", rb"PK\x03\x04.*word/(?:_rels/)?document\.xml", "Save it as plain text."),
    ("an ARFF file", _MARK + rb"(?:\s|%[^\n]*+)*+(?i:@relation)\s", _CONVERT),
    ("an Arrow or Feather file", rb"ARROW1\0|FEA1\0", _CONVERT),
    ("an ORC file", rb"ORC[\0-\x1f]", _CONVERT),
    ("an Avro file", rb"Obj\x01", _CONVERT),
    ("an SQLite database", rb"SQLite format 3\0", _CONVERT),
    ("a DuckDB database", rb".{8}DUCK.\0\0\0", _CONVERT),
    ("a MATLAB file", rb"MATLAB \d\.\d MAT-file", _CONVERT),
    ("an HDF5 file", rb"\x89HDF\r\n", _CONVERT),
    ("a NetCDF file", rb"CDF[\x01\x02\x05]", _CONVERT),
    ("a NumPy file", rb"\x93NUMPY|PK\x03\x04.{26}[^\0]{1,200}\.npy", _CONVERT),
    ("a Python pickle", rb"\x80[\x02-\x05]", _CONVERT),
    ("an R data file", rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]", _CONVERT),
    ("an SPSS file", rb"\$FL[23]@", _CONVERT),
    ("a Stata file", rb"<stata_dta>|[q-s][\x01\x02]\x01\0", _CONVERT),
    ("a SAS file", rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", _CONVERT),
    ("a Matrix Market file", rb"%%MatrixMarket", "Save it as svmlight."),
    ("an HTML page", _MARK + rb"\s*+<(?i:!doctype html|html[ >]|table[ >])", _CONVERT),
    ("an XML file", _MARK + rb"\s*+<\?xml ", _CONVERT),
    ("a PDF file", rb"%PDF-", _CONVERT),
    ("a tar archive", rb".{257}ustar[\0 ]", _UNPACK),
    ("a 7z archive", rb"7z\xbc\xaf", _UNPACK),
    ("a RAR archive", rb"Rar!\x1a\x07", _UNPACK),
    ("compressed with Zstandard", rb"\x28\xb5\x2f\xfd", _UNPACK),
    ("compressed with LZ4", rb"\x04\x22\x4d\x18", _UNPACK),
    ("compressed with compress", rb"\x1f\x9d", _UNPACK),
)


def format_by_name(path: Path | None) -> str | None:
    return _SUFFIXES.get(Path(_PACKED.sub("", path.name.lower())).suffix) if path else None


def format_by_signature(head: bytes, name: str) -> str | None:
    """The binary format that starts this way, if any. One that is not read is refused by name."""
    for kind, signature, fix in _UNREAD:
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"{name} is {kind}, which mcflearn does not read. {fix}")
    return next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)
