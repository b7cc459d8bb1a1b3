"""Option declarations, the registry of commands, errors and progress events. No numerical library."""
