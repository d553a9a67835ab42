// What a pair's verdict and map look like, drawn over its images.

const AGREEMENT = new Map([
  [true, { colour: "#4ee6a3", words: "agree", sign: "\u2713", shape: "m-4 0l3 3.5l5 -7" }],
  [false, { colour: "#ff6b5e", words: "disagree", sign: "\u2715", shape: "m-3.5 -3.5l7 7m0 -7l-7 7" }],
  [null, { colour: "#c9ced6", words: "show too little to tell", sign: "\u2013", shape: "m-3 0h6" }],
]);

// From the smallest error to the largest. They differ in lightness too, so any colour vision ranks them.
const ERROR_COLOURS = ["#3b528b", "#21918c", "#5ec962", "#fde725", "#fff8d6"];
const UNSUPPORTED = { colour: "#ff6b5e", words: "unsupported: it may be anywhere" };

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
