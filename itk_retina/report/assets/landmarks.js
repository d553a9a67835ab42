// Matching points, clicked on both images, to start a new registration from.

const LANDMARK_COLOUR = "#ffe27a";
// Two pairs fix shift, scale and rotation.
const LEAST_LANDMARKS = 2;

class Landmarks extends Marks {
  hint = "Each image zooms and pans by itself here. Drag a point to move it; right-click to remove its pair.";

  placed(side, pixel, point = {}) {
    return { ...point, [side]: pixel };
  }

  get waiting() {
    return this.points.findIndex((point) => !point.fixed || !point.moving);
  }

  // A click completes the pair that is waiting, or corrects its first half.
  add(side, pixel) {
    const index = this.waiting < 0 ? this.points.length : this.waiting;
    this.replace(this.points.toSpliced(index, 1, this.placed(side, pixel, this.points[index])), index);
  }

  update() {
    const count = this.complete.length;
    const half = this.points[this.waiting];
    const next = half
      ? ` Now click point ${this.waiting + 1} on the ${half.fixed ? "right" : "left"} image.`
      : "";
    byId("landmarks-state").textContent = `${count} pair${count === 1 ? "" : "s"} of points.${next}`;
    byId("save-landmarks").disabled = count < LEAST_LANDMARKS;
  }

  draw(context, pane) {
    this.drawHandles(context, pane, LANDMARK_COLOUR, 7);
    this.points.forEach((point, index) => {
      if (point[pane.side])
        writeBoldly(
          context,
          index + 1,
          plus(pane.toScreen([point[pane.side]])[0], [14, -12]),
          LANDMARK_COLOUR,
        );
    });
  }
}

const landmarks = new Landmarks();
const activeMarks = () => ({ outline, landmarks })[state.tool];
