import numpy as np
from numpy.testing import assert_allclose

from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.averaging import find_shares, fit_stack
from mcflearn._selection.calibration import Calibration
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._utils.link import Link

PLAIN = Calibration(Link("softmax"))


def held_out(scores, target):
    return OutOfFold(np.arange(len(target)), scores, target, np.ones(len(target)))


def drawn(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_shares_are_those_that_made_the_targets():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 4000, 3))
    logits = 3 * (0.75 * scores[0] + 0.25 * scores[1])
    y = drawn(logits, rng)
    for target, sizes in [(y, np.bincount(y)), (logits + rng.normal(size=logits.shape), None)]:
        shares = find_shares([held_out(each, target) for each in scores], sizes)
        assert_allclose(shares, [0.75, 0.25, 0], atol=0.03)


def test_a_stack_learns_which_classes_are_neighbours():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 4))
    mixing = np.eye(4) + 0.5 * (np.eye(4, k=1) + np.eye(4, k=-1))
    stack = fit_stack(held_out(scores, drawn(scores @ mixing, rng)), PLAIN, Workers(1))
    found = PLAIN.probabilities(scores @ stack.mixing + stack.shift)
    assert np.abs(found - PLAIN.probabilities(scores @ mixing)).mean() < 0.02
    assert np.abs(found - PLAIN.probabilities(stack.out_of_fold.scores)).mean() < 0.01


def test_a_stack_cannot_flatter_its_own_rows():
    rng = np.random.default_rng(0)
    scores, y = rng.normal(size=(400, 40)) * 4, rng.integers(40, size=400)
    stack = fit_stack(held_out(scores, y), PLAIN, Workers(1))
    assert np.mean((scores @ stack.mixing + stack.shift).argmax(axis=1) == y) > 0.05
    assert np.mean(stack.out_of_fold.scores.argmax(axis=1) == y) < 0.05
