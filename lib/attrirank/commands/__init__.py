"""What each command that starts no Ray does."""
