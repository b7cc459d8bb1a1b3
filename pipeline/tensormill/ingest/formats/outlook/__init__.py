"""From Outlook's PST and MSG files to ordinary messages. Like a document, a file is parsed in a child."""
