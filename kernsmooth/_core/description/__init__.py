"""What the rows are like: the kind of each feature, and how noisy they are."""
