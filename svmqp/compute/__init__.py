"""How svmqp uses the processor: compilation, vector registers, threads, and kernel values in tiles."""
