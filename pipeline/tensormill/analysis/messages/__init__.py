"""The mail behind a finding."""
