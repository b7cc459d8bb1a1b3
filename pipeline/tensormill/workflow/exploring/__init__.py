"""`explore`: recognising raw material, writing a job for it, and running that."""
