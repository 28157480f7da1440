"""Training (§5). `trainer.py` has the loop, `learner.py` one update, and `running/train.py` starts or resumes a run."""
