"""scikit-learn's own tests of its SVMs, run from the installed package with svmqp's estimators in their place."""

import os
import re
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent

WORDING, PRIVATE = "Messages", "Private and deprecated attributes"
EXPECTED = {  # the start of a test's name, and its row in the table of differences
    "test_negative_sample_weights_mask_all_samples": WORDING,
    "test_negative_weights_svc_leave_just_one_label": WORDING,
    "test_svc_nonfinite_params": WORDING,
    "test_libsvm_convergence_warnings": WORDING,
    "test_timeout": WORDING,
    "test_tweak_params": PRIVATE,
    "test_gamma_scale": PRIVATE,
    "test_svc_raises_error_internal_representation": PRIVATE,
    "test_svc_nusvc_probA_probB_deprecated": PRIVATE,
    "test_probability_raises_futurewarning": "`probability=True`",
    r"test_negative_weights?_\w+\[partial-mask-label-1": "Negative weights",
    "test_bad_input": "Sparse input",
    "test_sparse_precomputed": "Sparse input",
    "test_svc_invalid_break_ties_param": "Ties",
    "test_svc_ovr_tie_breaking": "Ties",
    "test_custom_kernel_not_array_input": "Callable kernels",  # its kernel is right only if both sets are the same
    "test_svr_errors": "Callable kernels",
    r"test_n_iter_libsvm\[.*(OneClassSVM|NuSVC)": "Degenerate fits",
    r"test_sparse_oneclasssvm\[\w+-(linear-X_train[02]|(poly|sigmoid)-X_train0)": "Degenerate fits",
    r"test_(svc|sparse_oneclasssvm)\[\w+-sigmoid-X_train2": "Kernels that are not PSD",
}


def test_scikit_learns_tests_fail_only_for_listed_differences(tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "swapped", "-p", "no:cacheprovider", "-rfEp", "--tb=no"]
    command += ["-k", "not linearsv and not linear_sv and not liblinear", "--pyargs"]
    command += ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
    path = os.pathsep.join([str(TESTS), *filter(None, sys.path)])
    environment = os.environ | {"PYTHONPATH": path, "SVMQP_COMPILE": "always"}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    outcomes = re.findall(r"^(PASSED|FAILED|ERROR) \S*::(\S+)", done.stdout, re.MULTILINE)
    failed = [name for outcome, name in outcomes if outcome != "PASSED"]
    assert [name for name in failed if not re.match("|".join(EXPECTED), name)] == []
    assert len(outcomes) - len(failed) > 150, done.stdout[-2000:] + done.stderr[-2000:]


def test_each_of_those_differences_is_in_the_docs():
    page = (TESTS.parent / "docs" / "estimators.md").read_text(encoding="utf-8")
    assert [topic for topic in EXPECTED.values() if f"\n| {topic} |" not in page] == []
