"""Whole cohorts: the table of pairs, the job for each row, and the batch's own files.

Images count by their contents, so a cohort may be moved or copied. The summary and the index list all that
the folder holds, also from other tables. To take a pair out, delete its row and its folder. To forget old
errors, delete cohort.json, summary.csv and index.html.

When a batch is run again:

- A pair whose settings, scale or version changed is registered again, unless you corrected it.
- A pair whose images changed is registered again, and its result is set aside. So is the result of a pair
  that has become an error, which comes back when its images do.
- An eye that has gained images takes them without moving. One that has lost an image is set aside, and
  aligned anew. One whose files you edited takes no new images without `overwrite`.
- A pair that a stopped run did not reach is "pending".

A run is refused if it gives a finished pair's id to other images, if the finished pairs' images are out of
reach, as on an unmounted drive, or if the summary or the index was edited. `overwrite` lifts those. A folder
holds either pairs or eyes, and takes one batch at a time.

On Dask, each thread runs one pair in a process of its own, which the time limit can stop and Dask's memory
limit does not see. The scheduler needs only Dask. A lost worker's pairs run on another. The batch waits 60
minutes for a first worker, and 10 after losing the last, and then stops so that it can be resumed.
"""
