// Points as [x, y], boxes as two corners, and the map between the two images.

const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];
const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
const times = (a, factor) => [a[0] * factor, a[1] * factor];
const scaled = (a, b) => [a[0] * b[0], a[1] * b[1]];
const divided = (a, b) => [a[0] / b[0], a[1] / b[1]];
const cross = (a, b) => a[0] * b[1] - a[1] * b[0];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;
const following = (ring, index) => ring[(index + 1) % ring.length];
const bounds = (points) =>
  [Math.min, Math.max].map((end) => [0, 1].map((axis) => end(...points.map((p) => p[axis]))));
const rectangle = ([low, high]) => [...low, ...minus(high, low)];
const wholeBox = (size) => [[-0.5, -0.5], minus(size, [0.5, 0.5])];

const asMatrix = ([[a, c, e], [b, d, f]]) => new DOMMatrix([a, b, c, d, e, f]);
const applied = (m, [x, y]) => [m.a * x + m.c * y + m.e, m.b * x + m.d * y + m.f];

function unpackedPoints(text) {
  const values = new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  return Array.from({ length: values.length / 2 }, (_, index) => [values[2 * index], values[2 * index + 1]]);
}

// The cell of an ascending axis that holds a value, and how far into it the value lies.
function cellOf(axis, value) {
  const index = clamp(
    axis.findLastIndex((node) => node <= value),
    0,
    axis.length - 2,
  );
  return [index, clamp((value - axis[index]) / (axis[index + 1] - axis[index]), 0, 1)];
}

// Each kind adds `toMoving` and `toFixed`.
class PixelMap {
  constructor(matrix) {
    this.matrix = asMatrix(matrix);
    const determinant = this.matrix.a * this.matrix.d - this.matrix.b * this.matrix.c;
    Object.assign(this, { areaScale: Math.abs(determinant), mirrors: determinant < 0 });
  }

  // A point of the image `from`, which is "fixed" or "moving", on the image `to`.
  carry(point, from, to) {
    if (from === to) return point;
    return to === "moving" ? this.toMoving(point) : this.toFixed(point);
  }
}

// A matrix plus displacements, which are interpolated linearly between nodes.
class TableMap extends PixelMap {
  constructor({ matrix, xs, ys, displacements }) {
    super(matrix);
    Object.assign(this, { xs, ys, displacements: unpackedPoints(displacements) });
  }

  toMoving(point) {
    const [[column, u], [row, v]] = [cellOf(this.xs, point[0]), cellOf(this.ys, point[1])];
    const along = (line) => {
      const first = line * this.xs.length + column;
      return plus(times(this.displacements[first], 1 - u), times(this.displacements[first + 1], u));
    };
    return plus(applied(this.matrix, point), plus(times(along(row), 1 - v), times(along(row + 1), v)));
  }

  // By Newton steps, each halved until it comes nearer.
  toFixed(target) {
    let point = applied(this.matrix.inverse(), target);
    for (let step = 0, damping = 1; step < 40; step++) {
      const here = this.toMoving(point);
      const miss = minus(target, here);
      if (Math.hypot(...miss) < 1e-4) break;
      const [byX, byY] = [
        [1, 0],
        [0, 1],
      ].map((unit) => minus(this.toMoving(plus(point, unit)), here));
      const trial = plus(point, times([cross(miss, byY), cross(byX, miss)], damping / cross(byX, byY)));
      const nearer = distance(this.toMoving(trial), target) < Math.hypot(...miss);
      [point, damping] = nearer ? [trial, 1] : [point, damping / 2];
    }
    return point;
  }
}

// Another map plus a cubic B-spline along the slow axis of a scan.
class RowMap extends PixelMap {
  constructor({ matrix, rest, frame, knots }) {
    super(matrix);
    Object.assign(this, { rest: mapOf(rest), frame: asMatrix(frame), knots: unpackedPoints(knots) });
  }

  timeOf(point) {
    return applied(this.frame, point)[1];
  }

  motionAt(time) {
    const cubic = (t) => (Math.max(2 - Math.abs(t), 0) ** 3 - 4 * Math.max(1 - Math.abs(t), 0) ** 3) / 6;
    return [-1, 0, 1, 2]
      .map((offset) => Math.floor(time) + offset)
      .map((knot) => times(this.knots[clamp(knot, 0, this.knots.length - 1)] ?? [0, 0], cubic(time - knot)))
      .reduce(plus);
  }

  toMoving(point) {
    return plus(this.rest.toMoving(point), this.motionAt(this.timeOf(point)));
  }

  // By bisection of the time at which the point was scanned, which no jump can mislead.
  toFixed(target) {
    let [early, late, point] = [-1, this.knots.length, null];
    while (late - early > 1e-4) {
      const time = (early + late) / 2;
      point = this.rest.toFixed(minus(target, this.motionAt(time)));
      [early, late] = this.timeOf(point) > time ? [time, late] : [early, time];
    }
    return point;
  }
}

class InverseMap extends PixelMap {
  constructor({ matrix, undone }) {
    super(matrix);
    this.undone = mapOf(undone);
  }

  toMoving(point) {
    return this.undone.toFixed(point);
  }

  toFixed(point) {
    return this.undone.toMoving(point);
  }
}

class ChainMap extends PixelMap {
  constructor({ matrix, steps }) {
    super(matrix);
    this.steps = steps.map(mapOf);
  }

  toMoving(start) {
    return this.steps.reduce((point, step) => step.toMoving(point), start);
  }

  toFixed(start) {
    return this.steps.reduceRight((point, step) => step.toFixed(point), start);
  }
}

const mapOf = (stored) =>
  new { table: TableMap, rows: RowMap, inverse: InverseMap, chain: ChainMap }[stored.kind](stored);
