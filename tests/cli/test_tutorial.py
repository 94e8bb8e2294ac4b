import re
import shlex
from pathlib import Path

import pandas as pd

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def code(language):
    return "".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGE.read_text("utf-8")))


def test_the_commands_follow_on_from_python_and_agree_with_it(run):
    exec(code("python"), namespace := {})
    for line in code("sh").splitlines():
        program, *words = shlex.split(line)
        assert program == "mcflearn"
        run(*words)
    assert "Most confident mistakes" in Path("report.html").read_text("utf-8")
    predictions, test = pd.read_csv("predictions.csv"), namespace["test"]
    run("predict", "from-python.mcf", "test.csv", "--explain", 2, "-o", "same-predictions.csv")
    pd.testing.assert_frame_equal(predictions, pd.read_csv("same-predictions.csv"), atol=1e-4)
    assert predictions["id"].tolist() == test.index.tolist()
    assert (predictions["prediction"] != test["diagnosis"].to_numpy()).mean() < 0.06
    assert namespace["answered"].mean() > 0.5
    assert namespace["right"].mean() >= 0.9
