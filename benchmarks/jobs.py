"""What is timed, by group, with each group's target against the fastest peer."""

from typing import NamedTuple

import svmqp as sq


class Job(NamedTuple):
    """`action` is "fit", "predict", "predict one" or "tune"."""

    data: str
    estimator: str
    parameters: dict
    action: str = "fit"

    def __str__(self):
        settings = (
            f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in self.parameters.items()
        )
        return f"{self.data}, {self.estimator}({', '.join(settings)})" + (
            "" if self.action == "fit" else f", {self.action}"
        )


class Group(NamedTuple):
    title: str
    target: str
    jobs: list[Job]


def svc(data, action="fit", **parameters):
    return Job(data, "SVC", parameters, action)


SIX = [
    svc("spambase", C=10, gamma=1 / 57),
    svc("magic", C=10, gamma=0.1),
    svc("letter-halves", C=10, gamma=0.25),
    svc("skin", C=10, gamma=1 / 3),
    svc("a9a", C=1, gamma=0.05),
    svc("fashion-parity:15000", C=10, gamma=0.01),
]

GRID = {"C": [0.1, 1, 10, 100], "gamma": [0.03, 0.1, 0.3]}

GROUPS = {
    "six": ("RBF fit, six sets", "mean 8×, none under 2×", SIX),
    "narrow": (
        "RBF fit, up to 64 features",
        "mean 15×, none under 5×",
        [
            svc(data, C=C, gamma=gamma)
            for data, gamma, Cs in [
                ("magic:5000", 0.1, [1, 1000]),
                ("magic", 0.1, [1, 100, 1000]),
                ("letter-halves", 1 / 16, [1, 1000]),
                ("california-halves", 1 / 8, [1, 100]),
                ("casp-halves", 1 / 9, [1, 30]),
                ("clusters", 1 / 32, [1, 100]),
                ("rings", 1 / 4, [1, 1000]),
                ("noisy-64:20000", 1 / 64, [10]),
            ]
            for C in Cs
        ],
    ),
    "unseen": (
        "RBF fit, further tasks",
        "mean 15×, none under 10×",
        [
            svc(data, C=C)
            for data in ("svmguide1", "letter-vowels", "a9a.t", "spruce:30000", "moons:50000", "hiv:12000")
            for C in (1, 30)
        ],
    ),
    "kernels": (
        "Other kernels",
        "4×",
        [
            svc("magic", C=10, kernel=sq.Laplacian(3.0)),
            svc("magic", C=1, kernel="poly", gamma=0.1, coef0=1),
            svc("letter-halves", C=1, kernel="poly", gamma=1 / 16, coef0=1),
            svc("magic", C=10, kernel=sq.RBF(0.1) + 0.1 * sq.Linear()),
        ],
    ),
    "linear": (
        "Linear kernel",
        "mean 4×, none under 2×",
        [
            svc(data, C=1, kernel="linear")
            for data in ("magic", "a9a", "letter-halves", "casp-halves", "skin", "covtype", "news20-halves", "reuters")
        ],
    ),
    "covtype": ("A narrow kernel", "10×", [svc("covtype:20000", C=32, gamma=32)]),
    "all-covtype": ("A narrow kernel, all rows", "20×", [svc("covtype", C=32, gamma=32)]),
    "classes": ("Well-separated classes", "4×", [svc("blobs-6:5000"), svc("blobs-8:8000"), svc("blobs-10:11000")]),
    "text": (
        "Sparse text",
        "2×",
        [
            svc(data, C=10, **kernel)
            for data in ("reuters", "documents:10000")
            for kernel in ({"kernel": "linear"}, {"gamma": 1.0})
        ],
    ),
    "wide": (
        "Wide rows, most of them support vectors",
        "2×",
        [
            svc("noisy-300:8000"),
            svc("noisy-1000:6000"),
            svc("noisy-1000:12000"),
            svc("noisy-3000:3000", kernel="linear"),
        ],
    ),
    "forms": (
        "Other formulations",
        "4×",
        [
            *(
                Job(data, name, {"C": 1, "gamma": 0.1})
                for name in ("SVR", "NuSVR")
                for data in ("abalone", "california", "casp")
            ),
            Job("magic", "NuSVC", {"nu": 0.35, "gamma": 0.1}),
            Job("magic", "OneClassSVM", {"nu": 0.1, "gamma": 0.1}),
        ],
    ),
    "letter": ("Multiclass, 26 classes", "3×", [svc("letter", C=10, gamma=1 / 16)]),
    "fashion": ("Multiclass, 784 features", "2×", [svc("fashion", C=10, gamma=0.01)]),
    "predict": (
        "Batch prediction",
        "2×",
        [
            svc("magic", "predict", C=10, gamma=0.1),
            svc("letter", "predict", C=10, gamma=1 / 16),
            svc("fashion-parity:15000", "predict", C=10, gamma=0.01),
        ],
    ),
    "one": (
        "Prediction, one row at a time",
        "1×",
        [svc("magic:500", "predict one", C=10), svc("magic", "predict one", C=10), svc("letter", "predict one", C=10)],
    ),
    "tune": ("Tuning, 4 C × 3 γ × 5 folds", "10×", [svc("magic:10000", "tune"), svc("spambase", "tune")]),
    "small": (
        "Fits of 100 to 500 rows",
        "1×",
        [
            svc("magic:100"),
            svc("magic:500"),
            svc("spambase:200", kernel="linear"),
            Job("abalone:200", "SVR", {}),
            svc("fashion-parity:300"),
            svc("fashion:300"),
            svc("letter:500"),
            svc("digits:500"),
            Job("magic:100", "NuSVC", {}),
            Job("magic:300", "OneClassSVM", {"nu": 0.1}),
        ],
    ),
}
GROUPS = {name: Group(*fields) for name, fields in GROUPS.items()}
