"""Many runs at once: training a sweep, and comparing runs in a table."""
