"""Compares a model's tags with the truth, in any form that ``fit`` takes."""

import numpy as np

from mcflearn._types import Array, Rows
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.inputs import holds_tags, read_tags
from mcflearn._utils.validation import check_length


def truth_of(y: Rows, tags: Array, form: TagFormat) -> Array:
    """A boolean array with a column for each of a model's tags, and then for any that it lacks."""
    # A model that was given lists of numbers reads [[0, 1]] as two tags.
    are_numbers = form.container == "lists" and tags.dtype.kind in "iuf"
    if not holds_tags(y) and np.ndim(y) != 2:
        raise ValueError("The model predicts tags, so y must hold lists of them or a 0/1 matrix.")
    given, matrix, given_form = read_tags(y, lists_are_tags=are_numbers)
    if given_form.container in ("array", "csr_matrix", "csr_array"):
        if len(given) != len(tags):
            raise ValueError(f"y has {len(given)} columns, and the model has {len(tags)} tags.")
        return matrix.toarray()
    if len(given) and isinstance(given[0], str) != isinstance(tags[0], str):
        theirs, ours = given.tolist()[0], tags.tolist()[0]
        raise ValueError(f"y has tags like {theirs!r}, and the model has tags like {ours!r}.")
    places = {tag: place for place, tag in enumerate(tags.tolist())}
    moved = [places.setdefault(tag, len(places)) for tag in given.tolist()]
    truth = np.zeros((matrix.shape[0], len(places)), bool)
    truth[:, moved] = matrix.toarray()
    return truth


def widened(chosen: Array, truth: Array) -> Array:
    """A model's choices, with empty columns for the tags of `truth_of` that it lacks."""
    return np.pad(chosen, ((0, 0), (0, truth.shape[1] - chosen.shape[1])))


def exact_matches(y: Rows, chosen: Array, tags: Array, form: TagFormat) -> Array:
    """Whether each row got all of its tags and no other."""
    check_length("y", truth := truth_of(y, tags, form), len(chosen))
    return (truth == widened(chosen, truth)).all(axis=1)
