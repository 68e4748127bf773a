"""Updates the weights from a batch, by one of TRL's losses. Start reading at `learner`."""
