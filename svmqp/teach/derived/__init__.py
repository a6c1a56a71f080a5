"""The derivation of any `Primal`'s dual, read from the same matrices that the solver is given."""
