"""One module for each command, which opens its input and returns its result."""
