// The ways to compare the images, and what is drawn over them.

const AGREEMENT = new Map([
  [true, { colour: "#4ee6a3", words: "agree", sign: "\u2713", shape: "m-4 0l3 3.5l5 -7" }],
  [false, { colour: "#ff6b5e", words: "disagree", sign: "\u2715", shape: "m-3.5 -3.5l7 7m0 -7l-7 7" }],
  [null, { colour: "#c9ced6", words: "show too little to tell", sign: "\u2013", shape: "m-3 0h6" }],
]);

// From the smallest error to the largest. They differ in lightness too, so any colour vision ranks them.
const ERROR_COLOURS = ["#3b528b", "#21918c", "#5ec962", "#fde725", "#fff8d6"];
const UNSUPPORTED = { colour: "#ff6b5e", words: "unsupported: it may be anywhere" };

const labelOf = (side) => `${side === "fixed" ? "Fixed" : "Moving"}: ${names[side]}`;
const bothLabels = () => `${labelOf("fixed")}  \u00b7  ${labelOf("moving")}`;

// Each image shows wherever it is alone. Where both are, the moving one shows within `region`.
function drawBoth(context, { moving = "aligned", region, alpha } = {}) {
  drawLayer(context, moving);
  drawLayer(context, "fixed");
  context.save();
  if (region) context.clip(region);
  drawLayer(context, moving, { alpha });
  context.restore();
}

// Every other square on the screen, of `count` along the overlap's longer side.
function squares(pane, count) {
  const { focus, fixed } = state.scene;
  const aspect = aspectOf("fixed");
  const tile = divided([1, 1], aspect).map(
    (share) => (share * Math.max(...scaled(minus(focus[1], focus[0]), aspect))) / count,
  );
  const [low, high] = [[0, 0], pane.size].map((corner) =>
    pane
      .toImage(corner)
      .map((value, axis) => Math.floor((clamp(value, -1, fixed.size[axis]) - focus[0][axis]) / tile[axis])),
  );
  const path = new Path2D();
  for (let row = low[1]; row <= high[1]; row++) {
    for (let column = low[0]; column <= high[0]; column++) {
      if ((row + column + state.exchanged) & 1)
        path.rect(...plus(focus[0], scaled([column, row], tile)), ...tile);
    }
  }
  return path;
}

const tiles = { name: "Tiles", min: 2, max: 32, step: 1, value: 8 };
const dividerOf = (pane) => (pane.size[0] * VIEWS.swipe.slider.value) / 100;

// `paint` draws a pane in its image's pixels, and `captions` has one entry for each pane.
const VIEWS = {
  checkerboard: {
    slider: tiles,
    hint: "Vessels and edges should run on from square to square. Scroll or pinch to zoom, drag to pan.",
    captions: () => [bothLabels()],
    paint: (context, pane) => drawBoth(context, { region: squares(pane, tiles.value) }),
  },
  blend: {
    slider: { name: "Fixed to moving", min: 0, max: 100, step: 5, value: 50 },
    hint: "A vessel or an edge that looks doubled is not aligned.",
    captions: () => [bothLabels()],
    paint: (context) => drawBoth(context, { alpha: VIEWS.blend.slider.value / 100 }),
  },
  swipe: {
    slider: { name: "Divider", min: 0, max: 100, step: 2, value: 50 },
    hint: "Drag the divider. Vessels and edges should cross it without a step.",
    captions: () => [
      state.exchanged
        ? `${labelOf("moving")}  |  ${labelOf("fixed")}`
        : `${labelOf("fixed")}  |  ${labelOf("moving")}`,
    ],
    paint(context, pane) {
      const corners = [
        [dividerOf(pane), 0],
        [state.exchanged ? 0 : pane.size[0], pane.size[1]],
      ];
      const [from, to] = corners.map((corner) => pane.toImage(corner));
      const region = new Path2D();
      region.rect(...from, ...minus(to, from));
      drawBoth(context, { region });
    },
  },
  flicker: {
    // Changes a second. Two make one flash, and more than three flashes a second can bring on a seizure.
    slider: { name: "Speed", min: 0, max: 5, step: 0.5, value: 2 },
    hint: "Vessels and edges should stand still. The X key stops the flicker and changes the image by hand.",
    captions: () => [labelOf(state.exchanged ? "moving" : "fixed")],
    paint: (context) => drawBoth(context, { alpha: Number(state.exchanged) }),
  },
  side: {
    sides: ["fixed", "moving"],
    hint: data.volume
      ? "A slice of the fixed volume, and the moving volume resampled onto it by the alignment."
      : "The images as they were taken. Zoom, pan and the cross follow the alignment from one to the other.",
    captions: () => [labelOf("fixed"), labelOf("moving") + (data.volume ? ", aligned" : "")],
    paint: (context, pane) => drawLayer(context, pane.side, { clipped: false }),
  },
  before: {
    sides: ["fixed", "fixed"],
    slider: tiles,
    hint: "Before, the images are only laid centre on centre. After, they are aligned.",
    captions: () => ["Before", "After"],
    paint: (context, pane) =>
      drawBoth(context, {
        moving: pane === panes[0] ? "unaligned" : "aligned",
        region: squares(pane, tiles.value),
      }),
  },
};

function drawDivider(context, pane) {
  const [x, y] = [dividerOf(pane), pane.middle[1]];
  strokeBoldly(
    context,
    polygon(
      [
        [x, 0],
        [x, pane.size[1]],
      ],
      false,
    ),
    "#fff",
  );
  Object.assign(context, { fillStyle: "#fff" }).fill(circle([x, y], 13));
  Object.assign(context, { fillStyle: "#000" }).fill(
    new Path2D(`M${x - 9} ${y}l6 -5v10zM${x + 9} ${y}l-6 -5v10z`),
  );
}

function drawAgreement(context, pane) {
  const places = pane.toScreen(
    data.windows.map(([x, y]) => [x, y]),
    "fixed",
  );
  data.windows.forEach(([, , width, agrees], index) => {
    const { colour, shape } = AGREEMENT.get(agrees);
    // Windows overlap by half, and their marks must not.
    const size = clamp((width * cameras.fixed.zoom) / 60, 0.4, 1);
    context.save();
    context.transform(size, 0, 0, size, ...places[index]);
    Object.assign(context, { fillStyle: colour }).fill(circle([0, 0], agrees === null ? 5 : 8));
    Object.assign(context, { strokeStyle: "#000", lineWidth: 2 }).stroke(new Path2D(`M0 0${shape}`));
    context.restore();
  });
}

function drawGrid(context, pane) {
  const { xs, ys, every, shifts } = state.scene.grid;
  const node = (column, row) =>
    plus([xs[column], ys[row]], times(shifts[row * xs.length + column], byId("exaggerate").value));
  const lines = [
    ...ys.map((_, row) => row % every === 0 && xs.map((_, column) => node(column, row))),
    ...xs.map((_, column) => column % every === 0 && ys.map((_, row) => node(column, row))),
  ];
  const path = new Path2D();
  for (const line of lines.filter(Boolean)) path.addPath(polygon(pane.toScreen(line, "fixed"), false));
  strokeBoldly(context, path, "#ffe27a", 1);
}

// Within the overlap: a colour for each class of error, and hatching wherever no cell has one.
function drawErrors(context, pane) {
  const { errors, fixed, aligned } = state.scene;
  if (!errors) return;
  const { xs, ys, classes } = errors;
  const corners = ys.map((y) =>
    pane.toScreen(
      xs.map((x) => [x, y]),
      "fixed",
    ),
  );
  const paths = [...ERROR_COLOURS, UNSUPPORTED].map(() => new Path2D());
  classes.forEach((line, row) => {
    // Each run of equal cells is one polygon.
    for (const { 0: run, index } of line.matchAll(/(.)\1*/g)) {
      const [above, below] = [row, row + 1].map((each) => corners[each].slice(index, index + run.length + 1));
      paths.at(run[0] === "-" ? -1 : run[0]).addPath(polygon([...above, ...below.reverse()]));
    }
  });
  context.save();
  for (const { edge } of [fixed, aligned]) context.clip(polygon(pane.toScreen(edge, "fixed")));
  // Over the red of a photograph, the colours would not be those of the legend.
  Object.assign(context, { globalCompositeOperation: "saturation", fillStyle: "#888" });
  context.fillRect(0, 0, ...pane.size);
  Object.assign(context, { globalCompositeOperation: "source-over", globalAlpha: 0.6 });
  ERROR_COLOURS.forEach((fillStyle, index) => Object.assign(context, { fillStyle }).fill(paths[index]));
  context.globalAlpha = 1;
  context.clip(paths.at(-1));
  const [[width, height], hatching] = [pane.size, new Path2D()];
  for (let x = 0; x < width + height; x += 10) hatching.addPath(new Path2D(`M${x} 0l${-height} ${height}`));
  strokeBoldly(context, hatching, UNSUPPORTED.colour);
  context.restore();
}

function describeOverlays() {
  const hatched = `repeating-linear-gradient(135deg, ${UNSUPPORTED.colour} 0 2px, #000 2px 6px)`;
  const classes = data.errorClasses.map((words, index) => [words, ERROR_COLOURS[index]]);
  byId("error-classes").replaceChildren(
    ...[...classes, [UNSUPPORTED.words, hatched]].map(([words, background]) => {
      const [line, swatch] = ["div", "span"].map((tag) => document.createElement(tag));
      swatch.style.background = background;
      line.append(swatch, words);
      return line;
    }),
  );
  byId("agreement-key").replaceChildren(
    ...[...AGREEMENT].map(([agrees, { colour, words, sign }]) => {
      const count = data.windows.filter((window) => window[3] === agrees).length;
      const line = Object.assign(document.createElement("div"), {
        textContent: `${sign} ${count} of ${data.windows.length} regions ${words}`,
      });
      line.style.color = colour;
      return line;
    }),
  );
  const largest = Math.max(...state.scene.grid.shifts.map((shift) => Math.hypot(...shift)));
  byId("bending").textContent = largest
    ? `The grid is square where the map is flat (affine). It bends by up to ${largest.toFixed(1)} fixed pixels.`
    : "This map is flat (affine), so the grid stays square.";
  byId("times").textContent = `\u00d7${byId("exaggerate").value}`;
  for (const name of ["agreement", "errors", "grid"]) byId(`${name}-key`).hidden = !byId(name).checked;
}
