// Steps through the pairs, keeps their grades in the browser, and hands them over as a CSV file.

const MODES = ["checkerboard", "other squares", "fixed", "moving"];
const cards = [...document.querySelectorAll("article:has(.view)")];
const gradeButtons = [...byId("grades").children];
const dialog = document.querySelector("dialog");
let current = 0;
let mode = 0;

const keyOf = (card) => gradeKey(card.dataset.folder, card.dataset.stamp);
const gradeOf = (card) => Number(card.dataset.grade ?? 0);

function mark(card, grade) {
  const name = gradeButtons.find((button) => Number(button.value) === grade)?.querySelector("b");
  card.dataset.grade = name ? grade : 0;
  card.querySelector(".grade").textContent = name ? `graded ${grade}: ${name.textContent}` : "";
}

function count() {
  const graded = cards.filter(gradeOf).length;
  byId("graded").textContent = `${graded} of ${cards.length} graded`;
  byId("download").disabled = !graded;
}

function show(index) {
  current = Math.min(Math.max(index, 0), cards.length - 1);
  const card = cards[current];
  for (const image of byId("large").children) image.src = card.querySelector("img").src;
  byId("large").dataset.mode = byId("shown").textContent = MODES[mode];
  byId("name").textContent = card.dataset.id;
  byId("place").textContent = `Pair ${current + 1} of ${cards.length}; ${byId("graded").textContent}`;
  byId("verdict").textContent = card.querySelector(".verdict").textContent;
  byId("error-bar").textContent = card.querySelector(".error-bar").textContent;
  for (const button of gradeButtons) {
    button.setAttribute("aria-pressed", Number(button.value) === gradeOf(card));
  }
  if (!dialog.open) dialog.showModal();
}

function grade(value) {
  const card = cards[current];
  mark(card, value);
  storeGrade(keyOf(card), value);
  count();
  show(value ? current + 1 : current);
}

function download() {
  const rows = cards.filter(gradeOf).map((card) => [card.dataset.id, gradeOf(card)]);
  downloadCsv("grades.csv", ["id", "grade"], rows);
}

byId("start").disabled = !cards.length;
byId("start").onclick = () => show(cards.findIndex((card) => !gradeOf(card)));
byId("download").onclick = download;
byId("previous").onclick = () => show(current - 1);
byId("next").onclick = () => show(current + 1);
byId("close").onclick = () => dialog.close();
byId("mode").onclick = () => {
  mode = (mode + 1) % MODES.length;
  show(current);
};
for (const button of gradeButtons) button.onclick = () => grade(Number(button.value));
cards.forEach((card, index) => {
  card.querySelector(".view").onclick = () => show(index);
});

function showStoredGrades() {
  cards.forEach((card) => mark(card, storedGrade(keyOf(card))));
  count();
}
showStoredGrades();
// A grade may be given in a pair's own report, in another tab.
addEventListener("storage", showStoredGrades);

document.addEventListener("keydown", (event) => {
  if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
  const moves = { ArrowLeft: "previous", ArrowRight: "next", v: "mode", V: "mode" };
  // A held key must not grade pairs unseen.
  const gradeButton = !event.repeat && gradeButtons.find((button) => button.value === event.key);
  const button = gradeButton || byId(moves[event.key]);
  if (button) {
    event.preventDefault();
    button.click();
  }
});
