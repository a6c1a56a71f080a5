"""The standard form, how it is declared in cvxpy, and how it is derived from a primal or an edit."""
