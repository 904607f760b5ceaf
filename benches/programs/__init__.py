"""What each contender's user would write. These run in the contender's own environment."""
