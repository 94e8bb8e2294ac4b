import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import mcflearn
from mcflearn._io.files import as_table
from mcflearn._io.models import predictor_of
from mcflearn.cli import inputs
from mcflearn.inspection import _evaluation as evaluation
from mcflearn.inspection import _explanations as reasons
from tests.io.models.kinds import MOODS, TEXTS


def test_the_figures_are_scikit_learn_s(run, orders, monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_ROWS", 300)
    summary = json.loads(run("evaluate", orders[1], orders[0], "--json").out)
    frame, model = pd.read_csv(orders[0], dtype={"label": str}), mcflearn.load(orders[1])
    y, guess = frame["label"], model.predict(frame)
    assert summary["rows"] == 1000
    assert summary["error"] == pytest.approx(1 - metrics.accuracy_score(y, guess))
    assert summary["log_loss"] == pytest.approx(metrics.log_loss(y, model.predict_proba(frame)))
    assert summary["macro_f1"] == pytest.approx(metrics.f1_score(y, guess, average="macro"))
    found = [
        [c[k] for c in summary["classes"].values()] for k in ("precision", "recall", "f1", "rows")
    ]
    np.testing.assert_allclose(found, metrics.precision_recall_fscore_support(y, guess))


def test_strange_labels_are_wrong_and_absent_ones_are_counted(run, orders):
    Path("a.csv").write_text("price,town,truth\n80,Oslo,1\n80,Oslo,lost\n80,Oslo,\n1,Rome,late\n")
    result = run("evaluate", orders[1], "a.csv", "--target", "truth", "--json")
    summary = json.loads(result.out)
    assert (summary["rows"], summary["error"], summary["unlabelled_rows"]) == (3, 1 / 3, 1)
    assert "never saw the label 'lost'" in result.err


def test_the_curves_of_the_report(orders, monkeypatch):
    monkeypatch.setattr(evaluation, "SAMPLE_ROWS", 300)
    frame = pd.read_csv(orders[0], dtype={"label": str}).sort_values("label")
    model = mcflearn.load(orders[1])
    results = evaluation.Evaluation(model.predictor_, keep_sample=True)
    for start in range(0, 1000, 250):
        results.add(as_table(frame[start : start + 250]))
    sure, right = model.predict_proba(frame).max(axis=1), model.predict(frame) == frame["label"]
    for threshold, share, accuracy in zip(*results.coverage(7), strict=True):
        assert (share, accuracy) == ((sure >= threshold).mean(), right[sure >= threshold].mean())
    top = [column[-1] for column in results.calibration()]
    assert top == pytest.approx(
        [sure[sure >= 0.9].mean(), right[sure >= 0.9].mean(), (sure >= 0.9).sum()]
    )
    assert [m.size for m in results.mistakes] == sorted(sure[~right], reverse=True)[:20]
    errors, n_rows = results.robustness()
    assert n_rows == 300
    assert errors[0] == pytest.approx(1 - right.mean(), abs=0.03)
    assert errors[0] < errors[3] < errors[5]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= dict(attrs).keys()

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text_in_the_page_and_the_terminal(run, write):
    label, column = '"><script>x</script>\x1b[2J', "<img src=x onerror=y>"
    rows = [
        [column, "label"],
        *([[f"</td><iframe>{n % 2}", [label, "ok"][n % 2]] for n in range(9)]),
    ]
    write("<a href=b>.csv", [*rows, [rows[1][0], "ok"]])
    results = [
        run("train", "<a href=b>.csv", "--time-budget", 0, "-o", "m"),
        run("evaluate", "m", "<a href=b>.csv", "--report", "r.html"),
        run("explain", "m"),
    ]
    assert not any("\x1b" in result.out + result.err for result in results)
    page = Page(Path("r.html").read_text())
    assert not page.tags & {"script", "img", "iframe", "a", "link"}
    assert not page.attributes & {"src", "href", "onerror"}
    for text in (column, "<script>x</script>", "</td><iframe>0", "<a href=b>.csv, line 11"):
        assert text in page.text
    for title in ("Confusion", "Calibration", "coverage", "Robustness", "effect", "confident"):
        assert title in page.text


def test_the_page_names_the_target_the_decision_and_a_mistake_s_cells(run, write):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 1000)).round(3)
    late = np.where(x + z + rng.normal(size=1000) > 2.5, "yes", "no")
    write("a.csv", [("load", "wind", "late"), *zip(x, z, late, strict=True)])
    train = ("train", "a.csv", "--target", "late", "--metric", "f1", "-o", "m", "--jobs", 1)
    threshold = json.loads(run(*train, "--json").out)["held_out"]["threshold"]
    summary = json.loads(run("evaluate", "m", "a.csv", "--report", "r.html", "--json").out)
    html = Path("r.html").read_text()
    text, yes = Page(html).text, summary["classes"]["yes"]
    assert "<h1>Predicting <q>late</q></h1>" in html
    assert f"chooses 'yes' where that has a probability above {threshold:.3g}." in text
    assert f"precision {yes['precision']:.1%} at recall {yes['recall']:.1%}" in text
    assert f"Average precision{summary['average_precision']:.3f}" in text
    assert "mean over the classes" in text
    header, first = html[html.index('class="mistakes') :].split("</tr>")[:2]
    row = int(re.search(r"line (\d+)", first)[1]) - 2
    assert "<th>load</th><th>wind</th>" in header
    assert re.findall(r'class="cell \w+">(.*?)<', first) == [str(x[row]), str(z[row])]


def test_the_strongest_features(run, orders, fixture_model):
    found = json.loads(run("explain", orders[1], "--top", 2, "--json").out)
    assert found["+1"][0] == {"feature": "price", "amount": 1}
    assert "town=oslo" in [reason["feature"] for reason in found["007"]]
    found = json.loads(run("explain", fixture_model("text_classifier"), "--json").out)
    assert found["good"][0]["feature"] in ("great", "lovely", "fun")
    assert found["bad"][0]["feature"] in ("dull", "awful")


@pytest.mark.parametrize("kind", ["text_classifier", "text_pipeline"])
def test_one_text_s_amounts_add_up_to_its_score(run, fixture_model, kind):
    text = "a dull and awful read"
    found = json.loads(run("explain", fixture_model(kind), "--top", 2, text, "--json").out)
    score = mcflearn.load(fixture_model(kind)).decision_function([text])[0]
    assert found["prediction"] == "bad"
    assert sum(reason["amount"] for reason in found["features"]) == pytest.approx(-score, 1e-5)


def test_a_text_model_s_report_loses_words(run, write, fixture_model):
    write("a.csv", [("text", "label"), *zip(TEXTS * 5, MOODS * 5, strict=True)])
    run("evaluate", fixture_model("text_classifier"), "a.csv", "--report", "r.html")
    text = Page(Path("r.html").read_text()).text
    assert "0% lost: 0.0%" in text
    assert "90% lost: 0.0%" not in text


def test_a_text_beside_columns_is_explained_in_words(run, fixture_model):
    found = json.loads(run("explain", fixture_model("table_regressor"), "dull", "--json").out)
    word, rest = found["features"]
    empty = json.loads(run("explain", fixture_model("table_regressor"), "", "--json").out)
    assert word["feature"] == "dull"
    assert word["amount"] > 0
    assert rest["amount"] == pytest.approx(empty["prediction"], rel=0.05)


def test_a_word_s_strength_is_its_weight_times_its_spread():
    model = mcflearn.TextClassifier(n_jobs=1).fit(texts := TEXTS * 100, MOODS * 100)
    vocabulary = model.vocabulary_
    present = (vocabulary.transform(texts) > 0).toarray()
    effects = model.coef_[0] * vocabulary.idf * present.std(axis=0)
    expected = dict(zip(vocabulary.feature_names(), effects, strict=True))
    found = reasons.strongest(predictor_of(model), 8)["good"]
    ratios = [amount / expected[name] for name, amount in found]
    np.testing.assert_allclose(ratios, ratios[0], rtol=0.02)


def test_a_row_of_a_folder_is_named_by_its_file(run, fixture_model):
    for name in ("texts/pos/1.txt", "texts/README"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("good")
    err = run("evaluate", fixture_model("text_classifier"), "texts").err
    assert f"no label left out, from {Path('texts/README')}." in err
