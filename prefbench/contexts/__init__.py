"""Who is held out, what is drawn for training, and which questions are asked."""
