// One image's picture in the pixels of another. A page holds each picture once, and not once for each pair.

// As in report/scene.py: a picture is resampled finer than its own pixels, up to a longest side.
const OVERSAMPLING = 1.5;
const LONGEST_WARP = 2048;
// The map is evaluated this many pixels apart; more closely where rows may jump.
const WARP_STEP = 32;
const ROW_STEP = 6;

// Bilinear, with the edge repeated. The rows of `nodes` say where every `steps`-th pixel comes from.
function resampled(source, nodes, steps, [width, height]) {
  const target = new ImageData(width, height);
  const [from, to, stride] = [source.data, target.data, 4 * source.width];
  const [right, bottom] = [source.width - 1.001, source.height - 1.001];
  for (let row = 0, out = 0; row < height; row++) {
    const above = Math.floor(row / steps[1]);
    const down = row / steps[1] - above;
    const line = nodes[above].map((node, at) =>
      plus(times(node, 1 - down), times(nodes[above + 1][at], down)),
    );
    for (let cell = 0, column = 0; column < width; cell++) {
      let [x, y] = line[cell];
      const [byX, byY] = times(minus(line[cell + 1], line[cell]), 1 / steps[0]);
      for (const end = Math.min(column + steps[0], width); column < end; column++, x += byX, y += byY) {
        const across = clamp(x, 0, right);
        const along = clamp(y, 0, bottom);
        const u = across - (across | 0);
        const v = along - (along | 0);
        for (let at = (along | 0) * stride + 4 * (across | 0), last = at + 3; at < last; at++) {
          const upper = from[at] + u * (from[at + 4] - from[at]);
          const lower = from[at + stride] + u * (from[at + stride + 4] - from[at + stride]);
          to[out++] = upper + v * (lower - upper);
        }
        to[out++] = 255;
      }
    }
  }
  return target;
}

// A picture over a `box` of the fixed side of a map, on whose moving side it lies.
function warped(picture, map, box, jumps) {
  const source = pixelsOf(copyOf(picture.image));
  const density = divided([source.width, source.height], minus(picture.box[1], picture.box[0]));
  const { a, b, c, d } = map.matrix;
  const extent = minus(box[1], box[0]);
  const wanted = scaled(extent, [
    Math.hypot(...scaled([a, b], density)),
    Math.hypot(...scaled([c, d], density)),
  ]);
  const size = times(wanted, Math.min(OVERSAMPLING, LONGEST_WARP / Math.max(...wanted))).map((length) =>
    Math.max(Math.round(length), 2),
  );
  const steps = [WARP_STEP, jumps ? ROW_STEP : WARP_STEP];
  const [xs, ys] = [0, 1].map((axis) =>
    Array.from(
      { length: Math.ceil(size[axis] / steps[axis]) + 1 },
      (_, node) => box[0][axis] + ((node * steps[axis] + 0.5) * extent[axis]) / size[axis],
    ),
  );
  const inPicture = (point) => minus(scaled(minus(map.toMoving(point), picture.box[0]), density), [0.5, 0.5]);
  const nodes = ys.map((y) => xs.map((x) => inPicture([x, y])));
  const context = blankContext(...size);
  context.putImageData(resampled(source, nodes, steps, size), 0, 0);
  return { image: context.canvas, box, toned: {} };
}
