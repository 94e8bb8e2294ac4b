"""What the commands read and write differently for tags."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mcflearn._io.files import InputError
from mcflearn._io.files.errors import listed
from mcflearn._io.files.table import cell_text, name_key
from mcflearn._types import Array
from mcflearn._utils.tags.format import TagFormat, tag_lists
from mcflearn.cli.writers import Joined
from mcflearn.linear_model._predictor import Predictor


def requested_format(arguments: Namespace) -> TagFormat | None:
    """None unless the options themselves ask for tags."""
    columns = tuple(arguments.targets) if len(arguments.targets) > 1 else ()
    if not columns and arguments.label_separator is None:
        return None
    if (task := vars(arguments).get("task")) not in (None, "tags"):
        given = "--target is given more than once" if columns else "--label-separator is given"
        raise InputError(f"{given}, which is for tags, but --task is {task}.")
    return TagFormat(separator=arguments.label_separator, columns=columns)


def reading_truth(predictor: Predictor, arguments: Namespace) -> Predictor:
    """The model, finding the true tags where the options say in place of where training did."""
    requested, form = requested_format(arguments), predictor.target_format
    if not isinstance(form, TagFormat):
        if requested is not None:
            raise InputError(
                "--label-separator and a repeated --target are for tags, but this model predicts "
                "one label or number."
            )
        return predictor
    if targets := arguments.targets:
        keys = set(map(name_key, targets))
        unnamed = [tag for tag in predictor.labels if name_key(tag) not in keys]
        if 0 < len(unnamed) < len(predictor.labels):
            raise InputError(f"Give --target for every tag's column, also {listed(unnamed)}.")
        are_flags = not unnamed
        columns = tuple(targets) if are_flags or len(targets) > 1 else ()
        are_flags |= form.are_flags and not form.columns and not columns
        form = replace(form, columns=columns, are_flags=are_flags)
    separator = arguments.label_separator or form.separator
    return replace(predictor, target_format=replace(form, separator=separator))


def chosen_tags(predictor: Predictor, scores: Array) -> list[Joined]:
    """A cell for each row, with the likeliest tag first."""
    labels = np.array(predictor.labels, dtype=object)
    return joined(predictor, tag_lists(predictor.choose(scores), labels, scores))


def joined(predictor: Predictor, rows: Iterable[Sequence[object]]) -> list[Joined]:
    """By training's separator, or else by the first of a few marks that no tag holds."""
    assert isinstance(predictor.target_format, TagFormat)
    every_tag = "".join(predictor.labels)
    free = [mark for mark in (predictor.target_format.separator, *",;|") if mark]
    mark = next((mark for mark in free if mark not in every_tag), "\t")
    return [Joined(list(map(cell_text, tags)), mark) for tags in rows]
