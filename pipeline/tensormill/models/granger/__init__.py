"""The Granger graph of many series, and its clusters."""
