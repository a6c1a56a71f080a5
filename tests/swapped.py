"""A pytest plugin that puts svmqp's estimators in the place of scikit-learn's, for scikit-learn's own tests."""

import sklearn.svm

import svmqp

for name in "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM":
    setattr(sklearn.svm, name, getattr(svmqp, name))
