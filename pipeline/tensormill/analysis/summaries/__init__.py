"""What each kind of model says: its listing, its tables and its graph."""
