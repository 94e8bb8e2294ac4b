"""``mcflearn export``."""

from argparse import Namespace

from mcflearn._io.models import read_model
from mcflearn._io.models.onnx_export import export_onnx
from mcflearn.cli.inputs import check_output
from mcflearn.cli.terminal import say


def run(arguments: Namespace) -> None:
    model = read_model(arguments.model)
    check_output(arguments.onnx, [arguments.model])
    export_onnx(model, arguments.onnx, double=arguments.double)
    say(f"Wrote {arguments.onnx}")
