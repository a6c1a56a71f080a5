"""What a solve leaves: the solution, the model, and the model's file."""
