"""Whole cohorts: the table of pairs, the job for each row, and the batch's own files.

Images count by their contents, so a cohort may be moved or copied. The summary and the index list all that
the folder holds, also from other tables. To take a pair out, delete its row and its folder. To forget old
errors, delete cohort.json, summary.csv and index.html.

When a batch is run again:

- A pair whose settings, scale or version changed, or that lacks one of its files, is registered again. That
  is not done if you corrected it, or changed one of its files. A corrected pair still takes the scale in its
  row, but the options give it only what it lacks.
- A pair whose images changed is registered again, and its result is set aside. So is the result of a pair
  that has become an error, which comes back when its images do.
- A pair keeps the id that it first got, also when its images have moved.
- An eye that has gained images takes them without moving. One whose files you edited takes no new images
  without `overwrite`, which aligns it anew.
- An eye that has lost an image, or had one replaced, is set aside with its measurements and aligned anew. Its
  images keep their order and their reference, and a line says if an index changes. The earlier eye comes back
  with the lost image, unless the later one was corrected or has gained an image.
- An eye whose scale changed, or that lacks one of its files, is saved again, and nothing moves.
- An eye whose id has left the table is set aside if its images are all in other eyes there.
- A pair that a stopped run did not reach is "pending". A run that is killed while it replaces results leaves
  no summary and no index, rather than wrong ones.

The command `register` brings the summary and the index up to date after a correction. After `save` in Python,
the next batch does. A correction may be made from other files, such as a cropped copy. It then stays for as
long as the row's images are the same.

A pair that cannot be read, runs out of memory or time, or whose worker dies becomes an error, and the others
go on. So does a file that has no partner in a pattern. A script needs no `__main__` guard.

A run is refused if it gives a finished pair's id to other images, if the finished pairs' images are out of
reach, as on an unmounted drive, or if the summary or the index was edited. `overwrite` lifts those. A folder
holds either pairs or eyes, and takes one batch at a time.

On Dask, each thread runs one pair in a process of its own, which the time limit can stop and Dask's memory
limit does not see. The scheduler needs only Dask. A lost worker's pairs run on another. The batch waits 60
minutes for a first worker, and 10 after losing the last, and then stops so that it can be resumed. It also
stops if a worker lacks the package, or the scheduler is lost. No pair is blamed for any of these.
"""
