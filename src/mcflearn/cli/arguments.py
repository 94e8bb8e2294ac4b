"""The commands' options. Only the standard library is imported, so that help is instant."""

import argparse
import math
from collections.abc import Callable, Sequence
from typing import NoReturn

from mcflearn import __version__

ROLE_OPTIONS = {
    "text": "text",
    "number": "number",
    "category": "category",
    "image": "image",
    "id": "id",
    "ignore": "ignored",
}
_EXAMPLE = """example:
  mcflearn train reviews.csv --target stars -o model.mcf
  mcflearn evaluate model.mcf test.csv --report report.html
  mcflearn predict model.mcf new.csv -o predictions.csv

`mcflearn COMMAND --help` lists a command's options."""
_FILES = (
    "CSV, TSV, xlsx, Parquet, JSON, svmlight or fastText files, compressed or not; a folder "
    "with a subfolder of texts or images for each class; or - for standard input"
)


class UsageError(ValueError):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str]) -> tuple[str, argparse.Namespace]:
    parser = _Parser(
        "mcflearn",
        description="Train, evaluate and explain linear models that withstand missing features.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mcflearn {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for define in (_train, _predict, _evaluate, _explain, _export):
        name, summary = define.__name__[1:], _SUMMARIES[define.__name__[1:]]
        define(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    if not argv or argv[0] not in commands.choices:
        parser.parse_args(argv or ["--help"])
        parser.error("the command comes first")
    # Only a parser without subcommands lets options stand between file names.
    command = commands.choices[argv[0]]
    parse_rest = command.parse_args if "--" in argv else command.parse_intermixed_args
    arguments = parse_rest(argv[1:])
    arguments.targets = targets = list(dict.fromkeys(getattr(arguments, "targets", None) or ()))
    arguments.target = targets[0] if targets else None
    return argv[0], arguments


_MARKS = {"space": " ", "comma": ",", "semicolon": ";", "bar": "|", "tab": "\t"}
_SUMMARIES = {
    "train": "tune a model, report its held-out error, and save it",
    "predict": "write one prediction for each row",
    "evaluate": "measure a model on labelled rows",
    "explain": "show what each column or word does, overall or for one text",
    "export": "write a model without texts or images as ONNX",
}


def _train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help=_FILES)
    add("-o", "--output", required=True, metavar="MODEL", help="where to save the model")
    add(
        "--target",
        action="append",
        dest="targets",
        metavar="COLUMN",
        help="the column to predict (default: label); repeat it for tags in several columns",
    )
    _label_separator(add)
    add("--task", choices=("class", "number", "tags"), help="what it holds (default: worked out)")
    add("--json", action="store_true", help="print the result as JSON")

    add = parser.add_argument_group(
        "column roles (worked out; each option can be repeated)"
    ).add_argument
    helps = {
        "image": "holds paths of images",
        "id": "is copied to predictions",
        "ignore": "is left out",
    }
    for option in ROLE_OPTIONS:
        meaning = helps.get(option, f"is a {option}")
        add(f"--{option}", action="append", default=[], metavar="COLUMN", help=f"it {meaning}")

    add = parser.add_argument_group("rows that are not alike or not independent").add_argument
    add("--group", metavar="COLUMN", help="tune and judge on unseen values of it, such as patients")
    add("--time", metavar="COLUMN", help="tune and judge on rows that come later by it")
    add("--weight", metavar="COLUMN", help="how much each row counts")

    add = parser.add_argument_group("the decision, and doubtful labels").add_argument
    add(
        "--metric",
        help="tune and set thresholds for f1, macro_f1, balanced_accuracy, average_precision, "
        "roc_auc, log_loss or error",
    )
    _positive(add, "the rarer of two")
    add(
        "--min-precision",
        type=_FRACTION,
        metavar="SHARE",
        help="abstain where needed for this share of the answers to be right, such as 0.9",
    )
    add(
        "--held-out",
        metavar="OUT",
        help="write each training row's out-of-fold prediction, likeliest wrong labels first",
    )

    add = parser.add_argument_group("training").add_argument
    add("--time-budget", type=_AMOUNT, metavar="SECONDS", help="stop searching after this long")
    add("--seed", type=_SEED, default=0, metavar="N", help="seeds the folds (default: 0)")
    add(
        "--missing",
        type=_SHARE,
        default=0.0,
        metavar="SHARE",
        help="the share of a row's cells or words that will be lost at prediction, such as 0.5",
    )
    add(
        "--missing-as",
        choices=("empty", "zero"),
        default="empty",
        help="how a lost number will read (default: empty)",
    )
    add(
        "--unlabelled",
        "--unlabeled",
        action="append",
        metavar="FILE",
        help="rows from the domain where the model will be used",
    )
    add(
        "--encoder",
        metavar="NAME",
        help="add a pretrained sentence encoder's vector to the text: a folder, or a model to "
        "download, such as Xenova/all-MiniLM-L6-v2",
    )
    add("--balanced", action="store_true", help="give each class the same total weight")
    add("--loss", default="auto", help="logistic, squared_hinge, quadratic or exponential")
    add(
        "--noise",
        default="auto",
        help="blankout, centered_blankout, deletion, gaussian, laplace, poisson, subsampling "
        "or thinning",
    )
    add(
        "--noise-level",
        "--level",
        type=_AMOUNT,
        metavar="LEVEL",
        help="0 is no noise (default: tuned)",
    )
    add("--jobs", type=_COUNT, metavar="N", help="threads (default: one for each core)")

    group = parser.add_argument_group("data larger than memory")
    add = group.add_mutually_exclusive_group().add_argument
    add("--memory-limit", metavar="SIZE", help="train on this machine within SIZE, such as 4GB")
    add("--scheduler", metavar="ADDRESS", help="train on the Dask cluster at tcp://HOST:PORT")
    _reading(parser)


def _predict(parser: argparse.ArgumentParser) -> None:
    add = _model_and_files(parser)
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="a .csv, .tsv, .jsonl or .xlsx file (default: CSV on standard output)",
    )
    add(
        "--top",
        "--top-k",
        "-k",
        type=_COUNT,
        metavar="K",
        help="give the K likeliest classes, not every probability",
    )
    add(
        "--id", action="append", metavar="COLUMN", help="a column to copy (default: the id columns)"
    )
    add(
        "--interval",
        type=_FRACTION,
        metavar="SHARE",
        help="for a number, add the ends of a range that holds this share of rows, such as 0.9",
    )
    add("--explain", type=_COUNT, metavar="K", help="add each row's K largest contributions")
    add(
        "--uncertain-first",
        action="store_true",
        help="put the least certain rows first, to label next, and add where each came from",
    )
    add("--raw", action="store_true", help="do not escape cells that a spreadsheet would run")
    _reading(parser)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = _model_and_files(parser)
    add(
        "--target",
        action="append",
        dest="targets",
        metavar="COLUMN",
        help="the true values (default: as in training)",
    )
    _label_separator(add)
    add("--json", action="store_true", help="print the result as JSON")
    _positive(add, "as in training")
    add("--report", metavar="OUT.html", help="also write a self-contained page with charts")
    _reading(parser)


def _explain(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("text", nargs="?", metavar="TEXT", help="explain this text's prediction")
    add("--columns", action="store_true", help="give every column's effect, in its own units")
    add("--top", "-k", type=_COUNT, default=10, metavar="K", help="how many features (default: 10)")
    add("--json", action="store_true", help="print the result as JSON")


def _export(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("--onnx", required=True, metavar="OUT", help="where to write it")
    add("--double", action="store_true", help="take and give float64, not float32")


def _label_separator(add: Callable[..., argparse.Action]) -> None:
    def mark(text: str) -> str:
        if not text:
            raise argparse.ArgumentTypeError("must not be empty")
        return _MARKS.get(text, text)

    add(
        "--label-separator",
        type=mark,
        metavar="MARK",
        help="the target holds several tags with this between them, such as , or space",
    )


def _positive(add: Callable[..., argparse.Action], default: str) -> None:
    add(
        "--positive",
        "--positive-class",
        metavar="CLASS",
        help=f"the class that F1, AUC and average precision are about (default: {default})",
    )


def _model_and_files(parser: argparse.ArgumentParser) -> Callable[..., argparse.Action]:
    parser.add_argument("model", metavar="MODEL", help="from `mcflearn train` or mcflearn.save")
    parser.add_argument("files", nargs="+", metavar="FILE", help=_FILES)
    parser.add_argument("--text", metavar="COLUMN", help="a text model's column, if it is renamed")
    parser.set_defaults(id=None)
    return parser.add_argument


def _reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-q", "--quiet", action="store_true", help="print only warnings on standard error"
    )
    add = parser.add_argument_group("reading files (worked out if not given)").add_argument
    add("--format", help="csv, tsv, xlsx, parquet, json, jsonl, svmlight, fasttext or lines")
    add("--encoding", help="such as utf-8, utf-16 or cp1252")
    add("--separator", metavar="CHAR", help="one character, or tab")
    add("--header-row", type=int, metavar="LINE", help="the line of column names; 0 for none")
    add("--quote", metavar="CHAR", help="one character, or none")
    add("--decimal", metavar="CHAR", help="the decimal mark: . or ,")
    add("--date-order", metavar="ORDER", help="dmy or mdy, for dates such as 01/02/2024")
    add("--sheet", help="a workbook's sheet, by name or position")
    add("--absent-as-empty", action="store_true", help="read a column that a file lacks as empty")


def _number(
    kind: Callable[[str], float], low: float, below: float, allowed: str
) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            if low <= (value := kind(text)) < below:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {allowed}, not {text!r}")

    return convert


_AMOUNT = _number(float, 0, math.inf, "a number from 0 up")
_SHARE = _number(float, 0, 1, "from 0 to below 1, such as 0.5")
_FRACTION = _number(float, 1e-9, 1, "between 0 and 1, such as 0.9")
_COUNT = _number(int, 1, 2**31, "a whole number from 1 up")
_SEED = _number(int, 0, 2**32, "a whole number from 0 to 4294967295")
