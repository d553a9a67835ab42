"""Series and video: the frames that the tracker follows, and any eye's stack, mean and motion."""
