"""The options of each command, declared once for Python, the command line and job files."""
