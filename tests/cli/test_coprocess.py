"""`predict -` answers each line before the next is sent, as it would answer a file."""

import os
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from select import select

import pytest

from mcflearn._io.files import pipes
from mcflearn.cli import main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="waits on pipes with select")
TIMEOUT = 60


@pytest.fixture
def converse(monkeypatch):
    """Start the command between two pipes. Give ways to send, and to wait for a line."""
    monkeypatch.setattr(pipes, "PATIENCE", 0.002)

    @contextmanager
    def converse(*words):
        (inner_in, outer_in), (outer_out, inner_out) = os.pipe(), os.pipe()
        with (
            open(inner_in) as stdin,
            open(inner_out, "w") as stdout,
            open(outer_out, "rb", buffering=0) as answers,
            monkeypatch.context() as patch,
        ):
            patch.setattr(sys, "stdin", stdin)
            patch.setattr(sys, "stdout", stdout)
            command = threading.Thread(target=main, args=(["predict", *map(str, words), "-"],))
            command.start()

            def answer(seconds=TIMEOUT):
                return (
                    answers.readline().decode() if select([answers], [], [], seconds)[0] else None
                )

            try:
                yield lambda data: os.write(outer_in, data), answer
            finally:
                os.close(outer_in)
                command.join()
            assert answer(0) is None

    return converse


# What is sent at once, and how many lines answer it.
TALKS = {
    "plain": ("text_classifier", [("great fun\n", 2), ("\n", 1), ('"dull, café\r\n', 1)]),
    "one column": ("text_classifier", [("text\n", 1), ("fun\n", 1), ("\n", 1), ("dull\n", 1)]),
    "quoted": (
        "text_classifier",
        [
            ("id,text\n", 1),
            ('7,"great\n', 0),
            ("\n", 0),
            ('dull, ""fun"""\n', 1),
            ('8,"a\nb"\n', 1),
        ],
    ),
    "stray quote": ("text_classifier", [("id\ttext\n", 1), ('1\t"fun\n', 1), ("2\tdull\n", 1)]),
    "fasttext": ("text_classifier", [("__label__a fun\n", 2), ("dull\n\n", 1)]),
    "table": (
        "orders",
        [
            ("id;price;town\n1;80;Oslo\n\n", 2),
            ("id;price;town\n", 0),
            (";;\n", 1),
            ("2;3;Rome\n", 1),
        ],
    ),
    "json": ("orders", [('{"id": 1, "price": 80}\n', 2), ('{"id": 2, "town": "Oslo"}\n\n', 1)]),
    "svmlight": ("classifier", [("0 1:2\n", 2), ("# none\n", 0), ("0:1 2:3\n1 0:4\n", 2)]),
}


@pytest.mark.parametrize("talk", TALKS)
def test_each_line_is_answered_as_in_a_file(run, converse, orders, fixture_model, talk):
    kind, turns = TALKS[talk]
    model, lines = orders[1] if kind == "orders" else fixture_model(kind), []
    with converse(model) as (send, answer):
        for text, count in turns:
            send(text.encode())
            lines += [answer() for _ in range(count)]
            assert None not in lines
            assert answer(0.02) is None
    Path("all").write_bytes("".join(text for text, _ in turns).encode())
    assert "".join(lines) == run("predict", model, "all").out


def test_half_a_character_holds_up_no_answer(run, converse, fixture_model):
    model, data = fixture_model("text_classifier"), "id,text\n1,fun\né,dull\n".encode()
    cut = data.index("é".encode()) + 1
    with converse(model) as (send, answer):
        send(data[:cut])
        assert [answer()[:2], answer()[:2]] == ["id", "1,"]
        send(data[cut:])
        assert answer().startswith("é,bad")
