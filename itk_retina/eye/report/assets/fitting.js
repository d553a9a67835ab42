// Robust fits and filters, on images as flat arrays of numbers.

// Tukey's constant, in standard deviations; and the least of those, which 8-bit JPEG copies have anyway.
const TUKEY = 4.685;
const LEAST_NOISE = 0.015;
const REWEIGHTINGS = 4;

const dot = (a, b) => a.reduce((total, value, at) => total + value * b[at], 0);
const medianOf = (values) => Float32Array.from(values).sort()[values.length >> 1] ?? 0;
const deviationOf = (residuals) => Math.max(1.4826 * medianOf(residuals.map(Math.abs)), LEAST_NOISE);

function tukeyWeights(residuals) {
  const limit = TUKEY * deviationOf(residuals);
  return residuals.map((residual) => Math.max(1 - (residual / limit) ** 2, 0) ** 2);
}

// A box filter, which takes what lies beyond the edge for zero.
function boxFiltered(values, [width, height], radius) {
  const pass = (from, lines, length, lineStride, stride) => {
    const to = new Float32Array(from.length);
    for (let line = 0; line < lines; line++) {
      for (let at = -radius, total = 0, first = line * lineStride; at < length; at++) {
        if (at + radius < length) total += from[first + (at + radius) * stride];
        if (at > radius) total -= from[first + (at - radius - 1) * stride];
        if (at >= 0) to[first + at * stride] = total / (2 * radius + 1);
      }
    }
    return to;
  };
  return pass(pass(values, height, width, width, 1), width, height, 1, width);
}

// Normalised convolution. Where the weights are small against `prior`, it tends to zero.
function smoothed(values, weights, size, radius, prior = 1e-4) {
  const twice = (each) => boxFiltered(boxFiltered(each, size, radius), size, radius);
  const total = twice(weights);
  return twice(values.map((value, at) => value * weights[at])).map(
    (value, at) => value / (total[at] + prior),
  );
}

// Weighted least squares, by Gauss-Jordan steps on the normal equations. A slight ridge keeps them regular.
function leastSquares(rows, targets, weights, count) {
  const system = Array.from({ length: count }, () => new Float64Array(count + 1));
  rows.forEach((row, at) => {
    for (let i = 0; i < count; i++) {
      const weighted = weights[at] * row[i];
      for (let j = 0; j < count; j++) system[i][j] += weighted * row[j];
      system[i][count] += weighted * targets[at];
    }
  });
  system.forEach((line, i) => (line[i] += 1e-8 * (rows.length + 1)));
  system.forEach((pivot, i) => {
    for (const line of system.filter((each) => each !== pivot)) {
      const factor = line[i] / pivot[i];
      for (let j = i; j <= count; j++) line[j] -= factor * pivot[j];
    }
  });
  return system.map((line, i) => line[count] / line[i]);
}

// By iteratively reweighted least squares, from the factors of a `start`.
function robustFit(rows, targets, start) {
  let factors = start;
  for (let pass = 0; pass < REWEIGHTINGS; pass++) {
    const weights = tukeyWeights(targets.map((target, at) => target - dot(factors, rows[at])));
    factors = leastSquares(rows, targets, weights, start.length);
  }
  return factors;
}

function bilinear(values, size, x, y) {
  const across = clamp(x, 0, size[0] - 1.001);
  const down = clamp(y, 0, size[1] - 1.001);
  const at = (down | 0) * size[0] + (across | 0);
  const upper = values[at] + (across % 1) * (values[at + 1] - values[at]);
  const lower = values[at + size[0]] + (across % 1) * (values[at + size[0] + 1] - values[at + size[0]]);
  return upper + (down % 1) * (lower - upper);
}
