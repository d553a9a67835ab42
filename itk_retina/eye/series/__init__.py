"""Series and video: the frames that the tracker follows, and any eye's stack, mean and motion.

A folder's frames come in natural order, with 2.png before 10.png. Tracked frames need 64 pixels a side.
Images that do not follow each other as frames do, such as a montage's fields, are registered as stills. A
frame of another visit or modality is registered to the reference as a pair. Masks lie on the frame, and do
not move with the retina. A volume's file is refused, so give its array if its slices are frames in time.

A frame is "failed" if it is:

- dark, with under 35% of the usual light, or a tenth of its overlap is shaded;
- blurred, with under 85% of the other frames' sharpness;
- torn, so that a band of rows finds no partner;
- of another eye.

It is "uncertain" if over a fifth of it may be more than about 1.5 pixels off, in a frame of 512.

The stack and the mean are grey or colour as the reference is, and have its pixel type. Only `Eye.stack` holds
all frames in memory.
"""
