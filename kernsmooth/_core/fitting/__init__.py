"""From parameters and rows to a fitted model, in one go or by batches."""
