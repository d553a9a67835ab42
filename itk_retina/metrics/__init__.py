"""Similarity measures of two aligned arrays. Higher is better, and information is in nats.

Wherever a metric is expected, its text will do, such as `mi:bins=32,density=spline`. Section numbers are the
thesis's, and authors are named as it cites them.

- `fnmi` (5.4) suits retinas and other thin structures, and has a wide basin.
- `rmi` (5.1.4, Russakoff) is the same without features; the thesis needed a radius of 5.
- `fmi` (5.1.6, Tomazevic) has a sharp peak, for a last step. `nimi` (5.1.5, Yang) is for comparison.
- `mi` (3.2.4) suits whole anatomy from a near start, and `nmi` and `ecc` an overlap that varies much.
- `parzen` (the portal paper, after Viola and Wells) suits stochastic ascent on noisy images.
- `gmi` (5.1.1, Pluim) and `gimi` (5.1.2, Kubecka and Jan) use the edges that both images show, and
  `second_order_mi` (5.1.3, Rueckert) some spatial context. They have no gradient.
- `prior_mi` (7.3) is for many pairs with one relation of intensities, and has no gradient. The thesis found
  no gain from it.
- `ncc` and `ssd` suit one modality, and `cr` (3.2.3, Roche) intensities that are a function of the others.

A histogram's `density` is one of:

- "histogram": plain counts.
- "spline": a cubic B-spline about each pair's exact position.
- "kernel" and "blurred": that spline, or the counts, widened by a Gaussian (4.3.1).
- "knn": the count over the area of the smallest square that holds `k` pairs (4.3.2).
- "np_windows": both images interpolated over triangles (4.3.3).
- "partial_volume": each moving pixel counts by its linear weight (3.3.3), which needs an optimizer's points.

These depart from the printed text:

- Information is in nats, as the covariance measures give it, and the correlation ratio is Roche's, since the
  printed formula is garbled.
- Nearest neighbours are counted on the histogram's grid, since NMI needs discrete entropies. NP-windows
  samples each cell, since exact areas would be far slower.
- GMI divides each image by its range, since their units may differ. Second-order MI has the five companions
  of table 5.1.
- Covariance measures subtract each variable's own mean. The first derivative is Lw, since the printed Lv is
  zero by definition.
- The prior's two rules are ours, since 7.3 gives no formula. `Weighted` sums values, whose gradient is the
  mean of search directions that 8.2 sketches.
- The Parzen window is that of the portal paper's equation 7, since its listing misplaces the brackets.
"""

import lazy_loader

# The names of __init__.pyi are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
