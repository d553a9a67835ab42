// Ties the controls to the state, and draws it.

let drawing = false;
let flickering;

function drawPane(pane, view) {
  const context = freshContext(pane.canvas);
  context.save();
  context.setTransform(context.getTransform().multiply(pane.matrix));
  view.paint(context, pane);
  context.restore();
  if (state.tool === "review" && !(state.view === "before" && pane === panes[0])) {
    if (byId("errors").checked) drawErrors(context, pane);
    if (byId("grid").checked) drawGrid(context, pane);
    if (byId("agreement").checked) drawAgreement(context, pane);
  }
  if (state.view === "swipe") drawDivider(context, pane);
  (linked() ? outline : landmarks).draw(context, pane);
  const { cursor } = state;
  if (cursor && cursor.pane !== pane && linked())
    drawCross(context, pane.toScreen([cursor.pixel], cursor.pane.side)[0], "#fff");
  const byKeyboard = state.aiming || pane.canvas.matches(":focus-visible");
  if (activeMarks() && pane.canvas === document.activeElement && byKeyboard)
    drawCross(context, pane.middle, "#8fc1ff");
}

function redraw() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    const view = VIEWS[state.view];
    view.captions().forEach((caption, index) => {
      panes[index].caption.textContent = panes[index].canvas.ariaLabel = caption;
      drawPane(panes[index], view);
    });
  });
}

function press(group, value) {
  for (const button of byId(group).children)
    button.setAttribute("aria-pressed", button.value === String(value));
}

function update() {
  const [view, marks] = [VIEWS[state.view], activeMarks()];
  press("views", state.view);
  press("tools", state.tool);
  press("slices", data.scenes.indexOf(state.scene));
  for (const button of byId("tools").children) byId(button.value).hidden = button.value !== state.tool;
  for (const button of byId("views").children) button.disabled = !linked() && button.value !== "side";
  byId("fit-overlap").disabled = !linked();
  byId("slider-label").hidden = !view.slider;
  if (view.slider) {
    const { name, min, max, step, value } = view.slider;
    byId("slider-name").textContent = name;
    Object.assign(byId("slider"), { min, max, step, value });
  }
  byId("hint").textContent =
    marks?.hint ?? (state.scene.overlaps ? view.hint : "Under this map the two images do not overlap.");
  panes.forEach((pane, index) => {
    pane.side = view.sides?.[index] ?? "fixed";
    pane.figure.hidden = index > 0 && !view.sides;
  });
  if (activePane.figure.hidden) activePane = panes[0];
  describeOverlays();
  marks?.update();
  for (const button of document.querySelectorAll(".undo")) button.disabled = !marks?.earlier.length;
  for (const button of document.querySelectorAll(".clear")) button.disabled = !marks?.points.length;
  for (const button of document.querySelectorAll(".remove")) button.disabled = !marks?.points[marks.selected];
  clearInterval(flickering);
  if (state.view === "flicker" && view.slider.value) {
    flickering = setInterval(() => {
      state.exchanged = !state.exchanged;
      redraw();
    }, 1000 / view.slider.value);
  }
  refit();
  redraw();
}

function chooseTool(tool) {
  if (tool === "landmarks" || !linked()) fitted = "overlap";
  if (tool !== "review") state.view = "side";
  state.tool = tool;
}

function on(elements, event, action) {
  for (const element of typeof elements === "string" ? document.querySelectorAll(elements) : elements) {
    element.addEventListener(event, async () => {
      await action?.(element);
      update();
    });
  }
}

function pressKey(event) {
  const key = { "=": "+", _: "-" }[event.key] ?? event.key.toLowerCase();
  const undoing = key === "z" && !event.shiftKey;
  // AltGr, which types brackets on many keyboards, comes as Ctrl with Alt.
  const withModifier = event.metaKey || event.ctrlKey !== event.altKey;
  if (byId("keys").open || (withModifier && !undoing)) return;
  if (ARROWS[event.key] && event.target.matches("select, [type=range]")) return;
  // A list would take a letter for the start of one of its choices.
  if (event.target.matches("select") && /^\S$/u.test(key)) event.preventDefault();
  const control = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === key && each.offsetParent,
  );
  const { slider } = VIEWS[state.view];
  if (control) {
    if (!event.repeat || "+-z".includes(key)) control.click();
  } else if (slider && (key === "[" || key === "]")) {
    slider.value = clamp(slider.value + (key === "[" ? -1 : 1) * slider.step, slider.min, slider.max);
  } else if (key === "x") {
    if (!event.repeat) state.exchanged = !state.exchanged;
    if (state.view === "flicker") slider.value = 0;
  } else if (!imageKey(event)) {
    return;
  }
  event.preventDefault();
  update();
}

function prepare() {
  if (data.volume) {
    const buttons = data.scenes.map(({ name }, value) =>
      Object.assign(document.createElement("button"), { value, textContent: name }),
    );
    byId("slices").append(...buttons);
  }
  byId("slices").hidden = !data.volume;
  byId("tools").hidden = data.volume;
  byId("agreement").parentElement.hidden = !data.windows.length;
  byId("eye").value = namedEyes().length === 1 ? namedEyes()[0] : "";
  if (data.status === "failed") fitted = "whole";
  for (const control of document.querySelectorAll("[data-key]")) {
    (control.closest("label") ?? control).title = `Key: ${control.dataset.key.toUpperCase()}`;
  }
}

// A control that was clicked gives up the focus, or it would take the arrows and Enter from the image.
function releaseClickedControls() {
  let byPointer = false;
  addEventListener("pointerdown", () => (byPointer = true));
  addEventListener("keydown", () => (byPointer = false));
  for (const [event, controls] of [
    ["click", "button, input"],
    ["change", "select, input"],
  ]) {
    addEventListener(event, ({ target }) => byPointer && target.closest(controls)?.blur());
  }
}

function listen() {
  panes.forEach(listenTo);
  releaseClickedControls();
  on("#views button", "click", (button) => Object.assign(state, { view: button.value, exchanged: false }));
  on("#tools button", "click", (button) => chooseTool(button.value));
  on("#slices button", "click", (button) => {
    state.scene = data.scenes[button.value];
    fitted = "overlap";
  });
  on("#slider", "input", (slider) => (VIEWS[state.view].slider.value = slider.valueAsNumber));
  on("[type=checkbox], #exaggerate, select", "input");
  on("#zoom-in", "click", () => zoomBy(ZOOM_STEP));
  on("#zoom-out", "click", () => zoomBy(1 / ZOOM_STEP));
  on("#fit-overlap", "click", () => (fitted = "overlap"));
  on("#fit-whole", "click", () => (fitted = "whole"));
  on("#help", "click", () => byId("keys").showModal());
  on("#save-outline, #save-landmarks", "click", () => activeMarks().download());
  on(".copy", "click", (button) => activeMarks().copy(button.parentElement.querySelector("code")));
  on(".remove", "click", () => activeMarks().remove(activeMarks().selected));
  on(".undo", "click", () => activeMarks().undo());
  on(".clear", "click", () => activeMarks().replace([]));
  on("#open-outline", "click", () => byId("outline-file").click());
  on("#outline-file", "change", async (input) => {
    outline.open(await input.files[0].slice(0, 1e6).text(), input.files[0].name);
    input.value = "";
  });
  on([window], "resize");
  addEventListener("keydown", pressKey);
  addEventListener("beforeunload", (event) => {
    if (outline.unsaved || landmarks.unsaved) event.preventDefault();
  });
}

prepare();
loadPictures().then(() => {
  listen();
  update();
  document.body.dataset.ready = true;
});
