"""What is kept on disk, as arrays and records: shapes, model folders and run folders."""
