"""sst5's stars as a number and as classes, under several seeds: python -m benchmarks.text_stars"""

import numpy as np

from benchmarks import datasets, text_peers
from benchmarks.measures import print_table
from benchmarks.text_accuracy import error
from mcflearn import TextClassifier, TextRegressor

SEEDS = range(4)


def main() -> None:
    (texts, stars), test = datasets.texts("sst5"), datasets.texts("sst5", "test")

    def rmse(model) -> float:
        guesses = model.fit(texts, stars.astype(float)).predict(test[0])
        return float(np.sqrt(np.mean((guesses - test[1].astype(float)) ** 2)))

    words, characters = text_peers.WORDS, text_peers.CHARACTERS
    ours = [rmse(TextRegressor(seed)) for seed in SEEDS]
    print_table(
        ["Stars of sst5", "Root mean squared error"],
        [
            ["Tuned ridge on words", f"{rmse(text_peers.tuned_ridge(words)):.3f}"],
            [
                "Tuned ridge on words and characters",
                f"{rmse(text_peers.tuned_ridge(words, characters)):.3f}",
            ],
            ["TextRegressor, noise off", f"{rmse(TextRegressor(noise_level=0)):.3f}"],
            [f"TextRegressor, {len(SEEDS)} seeds", f"{min(ours):.3f} to {max(ours):.3f}"],
        ],
    )
    errors = [error(TextClassifier(seed).fit(texts, stars), test) for seed in SEEDS]
    print(
        f"As five classes, the same seeds give errors of {min(errors):.1f} to {max(errors):.1f}%."
    )


if __name__ == "__main__":
    main()
