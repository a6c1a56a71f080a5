"""`svmqp explore`: open the explorer, on the user's points if there are any."""

from argparse import Namespace
from dataclasses import fields

import numpy as np

from .. import teach
from ..io.table import ReadOptions
from ..support.errors import InputError
from .codes import Reply
from .data import PREPROCESSING, read_table, training_data
from .options import UNSCALED_KERNELS
from .output import bullets
from .problem import kernel_choice, make_kernel


def run(args: Namespace) -> Reply:
    name, parameters = kernel_choice(args)
    start = {key: value for key in ("C", "solver") if (value := getattr(args, key)) is not None}
    if name in UNSCALED_KERNELS:
        raise InputError(f"The explorer evaluates the kernel all over a plane, so it cannot be {name}. Name another.")
    if args.data is not None:
        data = training_data(read_table(args.data, args), args)
        target = data.recipe.target
        if data.X.shape[1] != 2 or target is None or len(target.classes) != 2:
            raise InputError(
                f"The explorer draws two classes in two features, but {args.data} is {data.recipe.task} in "
                f"{data.X.shape[1]}. Pick columns with --target and --ignore, or try moons."
            )
        print(bullets(f"{args.data}: {len(data.rows):,} rows", data.notes), flush=True)
        start |= {"X": data.X if isinstance(data.X, np.ndarray) else data.X.toarray(), "y": data.y}
    else:
        for key in "task", *PREPROCESSING, *(field.name for field in fields(ReadOptions)):
            if getattr(args, key):
                raise InputError(f"--{key} applies only to DATA. Name a file or a built-in set, or drop the option.")
    if name == "matern" or any(getattr(args, key) is not None for key in parameters):
        start["kernel"] = make_kernel(name, parameters, start.get("X", np.zeros((1, 2))))
    elif args.kernel is not None:
        start["kernel"] = name
    teach.explore(**start)
    return Reply()
