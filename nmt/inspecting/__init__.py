"""What `nmt info` and `nmt compare` show."""
