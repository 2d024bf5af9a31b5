"""What the user's code reads: finding it, naming it, and telling whether it has changed."""
