"""DEDICOM: roles, and the directed flow between them."""
