"""The algebra and the starts that several models use."""
