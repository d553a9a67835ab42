// The ways to compare two images.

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

// `paint` draws a pane in its image's pixels, and `captions` has one entry for each pane. A view that has
// `advance` flickers: it advances as many times a second as its slider says.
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
    advance: () => (state.exchanged = !state.exchanged),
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
