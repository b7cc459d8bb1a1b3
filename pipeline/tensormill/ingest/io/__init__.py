"""The bytes of input files, and the scratch files and memory of the tasks that read them."""
