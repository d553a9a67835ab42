"""What a person sees of a result: the review page, notebook output and plots.

report.html is one file of under 3 MB that needs no server. Its pictures are JPEG copies of up to 2048 pixels
a side, but its coordinates are those of the full images. Volumes show their three middle slices, and have no
drawing tools. The page takes the result's folder from its own address, so open it where it was written for
its commands to work as pasted.

On a disc's outline, drag a point to move it, click near the curve to insert one, and right-click to remove
one. To correct the automatic outline, open `disc/outline.csv` in the page. A download has the columns of
landmarks, its `kind`, and a digest of both `images`, so another pair's file is refused. A traced or automatic
outline opens as 24 points. Without a mouse, Tab to an image, move its cross with the arrows, and press Enter.

A report's grade goes by the name of the result's folder, so it is not shown once that is renamed. In a
notebook, a grade lasts only as long as the page. The page cannot tell that a download was cancelled.

An OCT scan adds up to 5 MB of shrunk B-scans, and an even sample of them beyond 400. A DICOM file that
declares burnt-in text gives lines but no pictures.
"""
