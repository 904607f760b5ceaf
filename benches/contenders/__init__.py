"""How each contender is started, checked and stopped."""
