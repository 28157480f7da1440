"""Training (§5). `loop` tells the story and `learner` makes one update. All else about a run is in `running`."""
