"""The solvers of one block: SMO, Newton steps, and general QP backends."""
