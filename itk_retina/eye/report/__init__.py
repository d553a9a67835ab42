"""The review page of an eye, and its notebook output.

The page is under 8 MB, and has pictures of at most 60 images. Only those are in its graph, and can be
compared or drawn on. In the graph, a link is green if it is ok and yellow if uncertain. It is dashed if other
links said where to look, and dotted red if it is false.

The change view compares the green channels without their lighting, contrast and focus, and its threshold is
in standard deviations of what has not changed. Both colours along a vessel mean a slight shift. A faint
change without a margin passes for lighting, and a change over half of the overlap shows as its opposite in
the rest.

The browser keeps lesions' outlines and dates by each image's contents, on that computer, until you clear
them. Firefox keeps them only for the page's path, and a notebook not at all.
"""
