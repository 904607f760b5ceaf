"""What a new user meets: the packages, `new`, the schema and the manual."""
