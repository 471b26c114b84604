"""Connections: each user's own sign-in to the tool servers that want OAuth."""
