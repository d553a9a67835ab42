// The dialog that steps through the pairs and takes their grades.

const MODES = ["checkerboard", "other squares", "fixed", "moving"];
// No one judges a picture sooner; a press within this time is a double tap, a bounce or a slip.
const GLANCE_MS = 300;
const PRELOADED = 3;
const dialog = document.querySelector("dialog");
const view = byId("large");

// At the end, this is past the last pair.
let current = 0;
let mode = 0;
// The pair whose grade has just led on to this one.
let justGraded = null;
let seen = false;
// Counts the pictures asked for, so that a slow one cannot pass for a later one.
let showing = 0;

// Firefox never settles `decode()` for a file that is missing, so this goes by the events.
const loadPicture = (image, pair) =>
  new Promise((resolve) => {
    image.onload = image.onerror = ({ type }) => resolve(type === "load");
    image.src = pair.card.querySelector("img").src;
  });

function nextUngraded(from) {
  const index = pairs.findIndex((pair, place) => place >= from && !gradeOf(pair));
  return index < 0 ? pairs.length : index;
}

function describe() {
  const pair = pairs[current];
  const [graded, unsaved] = [pairs.filter(gradeOf).length, unsavedCount()];
  dialog.classList.toggle("ended", !pair);
  view.dataset.mode = byId("shown").textContent = MODES[mode];
  byId("place").textContent = pair ? `Pair ${current + 1} of ${pairs.length}` : "End";
  byId("count").textContent = `${graded} graded`;
  Object.assign(byId("progress"), { max: pairs.length, value: graded });
  byId("save").textContent = unsaved ? `${unsaved} not saved: download` : "All saved";
  byId("save").disabled = !unsaved;
  byId("previous").disabled = !current;
  byId("next").disabled = byId("mode").disabled = !pair;
  if (pair) describePair(pair);
  else describeEnd(pairs.length - graded);
  describeButtons(pair);
}

function describePair(pair) {
  byId("name").textContent = pair.id;
  byId("about").className = pair.card.className;
  for (const name of ["verdict", "by-hand", "error-bar", "grade", "reason"]) {
    const line = pair.card.querySelector(`.${name}`);
    Object.assign(byId(name), { textContent: line?.textContent, className: line?.className ?? "" });
  }
  byId("report").hidden = !pair.report;
  if (pair.report) byId("report").setAttribute("href", pair.report.getAttribute("href"));
}

function describeEnd(left) {
  byId("end-title").textContent = left ? "That was the last pair" : "Every pair is graded";
  byId("resume").textContent = `Go to the ${counted(left, "pair")} without a grade`;
  byId("resume").hidden = !left;
  byId("end-save").disabled = byId("download").disabled;
}

function describeButtons(pair) {
  const { volume } = (pair ?? pairs.at(-1)).card.dataset;
  for (const button of gradeButtons) {
    const grade = Number(button.value);
    button.parentNode.hidden = button.parentNode.dataset.volume !== volume;
    button.setAttribute("aria-pressed", Boolean(pair && grade) && grade === gradeOf(pair));
    button.setAttribute("aria-disabled", grade ? !seen : !(justGraded ?? pair));
    if (grade) continue;
    button.lastChild.textContent = justGraded
      ? `take back ${gradeOf(justGraded)} for ${justGraded.id}`
      : "no grade";
  }
}

async function show(index, graded = null) {
  [current, justGraded, seen] = [Math.min(Math.max(index, 0), pairs.length), graded, false];
  const [pair, turn] = [pairs[current], ++showing];
  view.dataset.state = "loading";
  describe();
  if (!dialog.open) dialog.showModal();
  if (!pair) return;
  for (const coming of pairs.slice(nextUngraded(current + 1)).slice(0, PRELOADED))
    coming.card.querySelector("img").loading = "eager";
  const images = [...view.querySelectorAll("img")];
  const loaded = await Promise.all(images.map((image) => loadPicture(image, pair)));
  if (turn !== showing) return;
  view.dataset.state = loaded.every(Boolean) ? "shown" : "missing";
  setTimeout(() => {
    if (turn !== showing) return;
    seen = loaded.every(Boolean);
    describe();
  }, GLANCE_MS);
}

function grade(value) {
  const pair = value ? seen && pairs[current] : (justGraded ?? pairs[current]);
  if (!pair) return;
  giveGrade(pair, value);
  showCard(pair);
  showTotals();
  if (value) show(nextUngraded(current + 1), pair);
  else if (justGraded) show(pairs.indexOf(pair));
  else describe();
}

byId("start").disabled = !pairs.length;
byId("start").onclick = byId("resume").onclick = () => show(nextUngraded(0));
byId("previous").onclick = () => show(justGraded ? pairs.indexOf(justGraded) : current - 1);
byId("next").onclick = () => show(current + 1);
byId("close").onclick = () => dialog.close();
byId("save").onclick = byId("end-save").onclick = () => {
  download();
  describe();
};
view.onclick = () => seen && byId("mode").click();
byId("mode").onclick = () => {
  mode = (mode + 1) % MODES.length;
  describe();
};
pairs.forEach((pair, index) => {
  pair.card.querySelector(".view").onclick = () => show(index);
});
for (const button of gradeButtons) {
  button.onclick = (event) => event.detail > 1 || grade(Number(button.value));
}

document.addEventListener("keydown", (event) => {
  if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = byId({ ArrowLeft: "previous", ArrowRight: "next", v: "mode", V: "mode" }[event.key]);
  const gradeButton = gradeButtons.find((button) => button.value === event.key);
  // A held Enter would press the focused grade again and again.
  if (control || gradeButton || (event.repeat && event.key === "Enter")) event.preventDefault();
  (control ?? (event.repeat ? null : gradeButton))?.click();
});

whenGradesChange(() => {
  showGrades();
  if (dialog.open) describe();
});
