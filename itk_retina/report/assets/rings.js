// Closed polygons, each a list of points.

const chordsOf = (ring) => ring.map((point, index) => distance(point, following(ring, index)));

function distanceToEdge(point, from, to) {
  const [edge, offset] = [minus(to, from), minus(point, from)];
  const share = clamp(sum(scaled(edge, offset)) / sum(scaled(edge, edge)) || 0, 0, 1);
  return distance(offset, times(edge, share));
}

// Whether an edge of one passes through an edge of the other. A ring may be both.
function ringsCross(first, second) {
  const straddles = ([from, to], [start, end]) => {
    const sideOf = (point) => cross(minus(to, from), minus(point, from));
    return sideOf(start) * sideOf(end) < 0;
  };
  const [own, others] = [first, second].map((ring) =>
    ring.map((point, index) => [point, following(ring, index)].sort((a, b) => a[1] - b[1])),
  );
  const shareRows = (a, b) => a[0][1] <= b[1][1] && b[0][1] <= a[1][1];
  return own.some((a) => others.some((b) => shareRows(a, b) && straddles(a, b) && straddles(b, a)));
}

// By the even-odd rule.
function surrounds(ring, [x, y]) {
  const crossed = ring.filter(([fromX, fromY], index) => {
    const [toX, toY] = following(ring, index);
    return fromY > y !== toY > y && x < fromX + ((y - fromY) * (toX - fromX)) / (toY - fromY);
  });
  return crossed.length % 2 === 1;
}

// A `positive` ring turns from the x axis towards the y axis.
function areaAndCentre(curve) {
  const twice = curve.map((point, index) => cross(point, following(curve, index)));
  const moments = curve.map((point, index) => times(plus(point, following(curve, index)), twice[index]));
  const centre = times(moments.reduce(plus), 1 / (3 * sum(twice)));
  return { area: Math.abs(sum(twice)) / 2, centre, positive: sum(twice) > 0 };
}
