"""How svmqp uses the processor: compilation, vector registers and threads. Nothing here knows SVMs."""
