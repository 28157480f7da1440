"""Managing a run. `start` begins or resumes it, each process is a `member`, and one of them is the `leader`."""
