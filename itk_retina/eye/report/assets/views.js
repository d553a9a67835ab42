// The views that only an eye has: its montage, its visits, their change, and an image to draw on.

const STATUS_COLOURS = { ok: "#56c596", uncertain: "#f0c04a" };
const CURRENT_COLOUR = "#fff";

const paintAlone = (context) => drawLayer(context, "fixed");

function visitCaption() {
  const { label, status, lesion } = state.image;
  return [[label, lesion.date, status !== "ok" && status].filter(Boolean).join("  \u00b7  ")];
}

Object.assign(VIEWS, {
  montage: {
    hint: "Vessels should cross each outline without a step. Click a link in the graph to compare its images.",
    captions: () => ["Montage"],
    paint: paintAlone,
  },
  visit: {
    slider: {
      name: "Visit",
      min: 0,
      max: visitLayers.size - 1,
      step: 1,
      get value() {
        return visitOrder().indexOf(state.image);
      },
      set value(place) {
        chooseImage(visitOrder()[place]);
      },
    },
    hint: "Vessels should stand still from visit to visit. What moves is change, or an error of alignment.",
    captions: visitCaption,
    paint: paintAlone,
  },
  visits: {
    slider: VIEWS.flicker.slider,
    hint: VIEWS.flicker.hint,
    captions: visitCaption,
    paint: paintAlone,
    advance: () => chooseImage(following(visitOrder(), visitOrder().indexOf(state.image))),
  },
  change: {
    // In standard deviations of what has not changed.
    slider: { name: "Threshold", min: 2, max: 12, step: 0.5, value: 5 },
    hint: "Colour marks what lighting does not explain. The dimmed part is not compared. X shows the other.",
    captions: () => [bothLabels()],
    paint(context) {
      const { focus, overlaps } = state.scene;
      const ground = state.exchanged ? "aligned" : "fixed";
      const { edge } = state.scene[ground];
      drawLayer(context, ground);
      context.save();
      Object.assign(context, { globalCompositeOperation: "saturation", fillStyle: "#888" }).fill(
        polygon(edge),
      );
      context.restore();
      const beyond = new Path2D();
      beyond.rect(...rectangle(bounds([...edge, ...focus])));
      if (overlaps) beyond.rect(...rectangle(focus));
      Object.assign(context, { fillStyle: `rgb(0 0 0 / ${DIMMED})` }).fill(beyond, "evenodd");
      if (overlaps) context.drawImage(changePicture(VIEWS.change.slider.value), ...rectangle(focus));
    },
  },
  lesion: { captions: visitCaption, paint: (context) => drawLayer(context, "fixed", { clipped: false }) },
});

// The current image's outline is drawn last, and so lies on top. Images without a picture get a faint one.
function drawFields(context, pane) {
  const fields = Object.entries(data.outlines).map(([index, points]) => [
    imageAt(index),
    pane.toScreen(points),
  ]);
  Object.assign(context, { strokeStyle: "#fff3", lineWidth: 1 });
  for (const [, points] of fields.filter(([image]) => !image)) context.stroke(polygon(points));
  const named = fields
    .filter(([image]) => image)
    .sort(([a], [b]) => (a === state.image) - (b === state.image));
  const colourOf = (image) => (image === state.image ? CURRENT_COLOUR : STATUS_COLOURS[image.status]);
  for (const [image, points] of named) strokeBoldly(context, polygon(points), colourOf(image), 1);
  const taken = [];
  for (const [image, points] of named.reverse()) {
    const { centre } = areaAndCentre(points);
    if (taken.some((other) => distance(other, centre) < 18)) continue;
    taken.push(centre);
    writeBoldly(context, image.index, centre, colourOf(image));
  }
}
