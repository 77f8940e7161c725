"""What the user sees on standard error."""
