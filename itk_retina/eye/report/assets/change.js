// What has changed from one image to another, once their lighting is matched.
//
// The log of the ratio of their greens is fitted as lighting: a smooth surface, plus a multiple of the
// brightness for a change of contrast, and of the detail for one of focus. The fit is robust, so a lesion is
// an outlier and stays in the residual.

// The longest side at which change is shown, and the cells along it to which the lighting is fitted.
const CHANGE_PX = 1024;
const LIGHTING_CELLS = 128;
// The surface's degree. It is fitted first to the differences between cells this far apart.
const DEGREE = 4;
const LAG = 3;
// What the polynomial leaves, such as a shadow at the rim, is evened out over this fraction of the side. Each
// pass follows a gentle slope further, and none climbs a lesion's margin.
const SHADOW = 0.04;
const SHADOW_PASSES = 4;
// A difference of focus is fitted as multiples of the detail within these radii, at about so many pixels.
const FOCUS_RADII = [1, 3];
const FOCUS_SAMPLES = 30000;
// Grey levels that are added before the logarithm, which would otherwise magnify the noise of dark parts.
const PEDESTAL = 12;
// A field's rim, with its shadow and its notch, is left out by this fraction of the side.
const RIM = 0.025;
// The opacity of the black over what is not compared.
const DIMMED = 0.55;
const CHANGE_COLOURS = { darker: [255, 140, 26], brighter: [60, 160, 255] };
// Images whose detail correlates less are taken for two modalities.
const ALIKE = 0.5;

// Both images over the scene's focus, on a grid of `size`: the `difference` and the mean `level` of their log
// greens, and where they are both `valid`.
function logGreens(size) {
  const { focus } = state.scene;
  const [fixed, moving] = ["fixed", "aligned"].map((name) => {
    const context = blankContext(...size);
    const zoom = divided(size, extentOf(focus));
    context.setTransform(zoom[0], 0, 0, zoom[1], ...times(scaled(focus[0], zoom), -1));
    const { pictures, edge, text } = state.scene[name];
    context.drawImage(pictures[0].image, ...rectangle(pictures[0].box));
    Object.assign(context, { globalCompositeOperation: "destination-in" }).fill(polygon(edge));
    context.lineWidth = 2 * RIM * Math.max(...extentOf(focus));
    Object.assign(context, { globalCompositeOperation: "destination-out" }).stroke(polygon(edge));
    // The black over text is the page's own.
    for (const box of text.map((corners) => polygon(corners))) {
      context.fill(box);
      context.stroke(box);
    }
    return pixelsOf(context).data;
  });
  const [difference, level, valid] = [0, 1, 2].map(() => new Float32Array(size[0] * size[1]));
  const logs = Float32Array.from({ length: 256 }, (_, value) => Math.log(value + PEDESTAL));
  const inverted = byId("invert").checked;
  for (let at = 0, green = 1; at < valid.length; at++, green += 4) {
    if (fixed[green + 2] < 255 || moving[green + 2] < 255) continue;
    const first = logs[fixed[green]];
    const second = logs[inverted ? 255 - moving[green] : moving[green]];
    difference[at] = second - first;
    level[at] = (second + first) / 2;
    valid[at] = 1;
  }
  return { difference, level, valid };
}

// The `surface` at each cell, and the `slope` against the level. Also how `alike` the images' detail is.
function lightingOf(size) {
  const { difference, level, valid } = logGreens(size);
  const cells = [...valid.keys()].filter((at) => valid[at]);
  const middle = medianOf(cells.map((at) => level[at]));
  const termsAt = (at) => {
    const [x, y] = [at % size[0], Math.floor(at / size[0])].map(
      (place, axis) => (2 * place) / size[axis] - 1,
    );
    const terms = [level[at] - middle];
    for (let degree = 0; degree <= DEGREE; degree++)
      for (let power = 0; power <= degree; power++) terms.push(x ** power * y ** (degree - power));
    return terms;
  };
  const terms = Array.from(valid, (_, at) => termsAt(at));
  // Within a lesion, however large, the gradient is the lighting's. Only its margin is an outlier.
  const steps = cells
    .flatMap((at) => [at % size[0] < size[0] - LAG && [at, at + LAG], [at, at + LAG * size[0]]])
    .filter((step) => valid[step[1]]);
  const first = robustFit(
    steps.map(([from, to]) => terms[to].map((term, place) => term - terms[from][place])),
    steps.map(([from, to]) => difference[to] - difference[from]),
    terms[0].map(() => 0),
  );
  const offset = medianOf(cells.map((at) => difference[at] - dot(first, terms[at])));
  const factors = robustFit(
    cells.map((at) => terms[at]),
    cells.map((at) => difference[at]),
    first.with(1, first[1] + offset),
  );
  let lighting = level.map((_, at) => dot(factors, terms[at]));
  for (let pass = 0; pass < SHADOW_PASSES; pass++) {
    const left = difference.map((value, at) => value - lighting[at]);
    const weights = new Float32Array(valid.length);
    tukeyWeights(cells.map((at) => left[at])).forEach((weight, place) => (weights[cells[place]] = weight));
    const shadows = smoothed(left, weights, size, Math.ceil(SHADOW * Math.max(...size)), 0.05);
    lighting = lighting.map((value, at) => value + shadows[at]);
  }
  const surface = lighting.map((value, at) => value - factors[0] * level[at]);
  return {
    surface,
    slope: factors[0],
    middle,
    alike: detailCorrelation(difference, level, valid, size) > ALIKE,
  };
}

function detailOf(values, valid, size, radius) {
  const around = smoothed(values, valid, size, radius);
  return values.map((value, at) => value - around[at]);
}

// Robustly, from the spreads of the two images' sum and difference, so that a lesion does not lower it.
function detailCorrelation(difference, level, valid, size) {
  const [apart, together] = [difference, level.map((value) => 2 * value)].map(
    (values) =>
      medianOf(
        detailOf(values, valid, size, 1)
          .filter((_, at) => valid[at])
          .map(Math.abs),
      ) ** 2,
  );
  return (together - apart) / (together + apart);
}

// The scene's `change` at each pixel, in standard deviations of what has not changed.
function measureChange() {
  const { focus, fixed, moving, map } = state.scene;
  const extent = extentOf(focus);
  const sizeFor = (longest) =>
    times(extent, longest / Math.max(...extent)).map((length) => Math.max(Math.round(length), 2));
  // No finer than the coarser picture, whose blur would otherwise count as change.
  const density = (image) => image.pictures[0].image.width / image.size[0];
  const coarser = Math.min(density(fixed), density(moving) * Math.sqrt(map.areaScale));
  const [size, cells] = [Math.min(coarser * Math.max(...extent), CHANGE_PX), LIGHTING_CELLS].map(sizeFor);
  const [{ difference, level, valid }, { surface, slope, middle, alike }] = [
    logGreens(size),
    lightingOf(cells),
  ];
  const step = divided(cells, size);
  const residuals = difference.map((value, at) => {
    const x = ((at % size[0]) + 0.5) * step[0] - 0.5;
    const y = (Math.floor(at / size[0]) + 0.5) * step[1] - 0.5;
    return valid[at] && value - slope * level[at] - bilinear(surface, cells, x, y);
  });
  const details = FOCUS_RADII.map((radius) => detailOf(level, valid, size, radius));
  const samples = [];
  for (let at = 0; at < valid.length; at += Math.ceil(valid.length / FOCUS_SAMPLES) | 1)
    if (valid[at]) samples.push(at);
  // Smoothed first, since either image's noise is in both the detail and the residual.
  const [smooth, ...terms] = [residuals, ...details].map((values) => smoothed(values, valid, size, 1));
  const rows = samples.map((at) => terms.map((term) => term[at]));
  const factors = robustFit(
    rows,
    samples.map((at) => smooth[at]),
    terms.map(() => 0),
  );
  const focused = terms.reduce(
    (left, term, place) => left.map((value, at) => value - factors[place] * term[at]),
    smooth,
  );
  // Shot noise: that of the logarithm grows as the root of the darkness.
  const change = focused.map((value, at) => value * Math.exp(Math.min(level[at] - middle, 0) / 2));
  const noise = deviationOf(samples.map((at) => change[at]));
  return { size, valid, alike, change: change.map((value) => value / noise) };
}

function changeOfScene() {
  state.scene.changes ??= {};
  return (state.scene.changes[byId("invert").checked] ??= measureChange());
}

// Colour fades in around the `threshold`.
function changePicture(threshold) {
  const measured = changeOfScene();
  if (measured.threshold === threshold) return measured.picture;
  const { size, valid, change } = measured;
  const pixels = new ImageData(...size);
  change.forEach((value, at) => {
    if (!valid[at]) pixels.data[4 * at + 3] = 255 * DIMMED;
    const opacity = valid[at] * clamp((2 * Math.abs(value)) / threshold - 1.5, 0, 1);
    if (!opacity) return;
    pixels.data.set(value < 0 ? CHANGE_COLOURS.darker : CHANGE_COLOURS.brighter, 4 * at);
    pixels.data[4 * at + 3] = 230 * opacity;
  });
  const context = blankContext(...size);
  context.putImageData(pixels, 0, 0);
  return Object.assign(measured, { threshold, picture: context.canvas }).picture;
}
