"""`svmqp export`: a saved model in another runtime's format."""

from argparse import Namespace

from ..models.saving import export, load
from .codes import Reply


def run(args: Namespace) -> Reply:
    export(load(args.model), args.output, format=args.format, dtype=args.dtype)
    print(f"Wrote the model to {args.output}.")
    return Reply()
