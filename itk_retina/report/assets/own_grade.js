// The grade of the one pair that a report shows.

{
  const buttons = [...byId("grades").children];
  const key = gradeKey(folder, data.stamp);
  let grade;

  const show = (value) => {
    grade = value;
    for (const button of buttons) button.setAttribute("aria-pressed", Number(button.value) === grade);
    byId("save-grade").disabled = !grade;
  };

  for (const button of buttons) {
    button.dataset.key = button.value;
    button.onclick = () => {
      storeGrade(key, Number(button.value));
      show(Number(button.value));
    };
  }
  byId("save-grade").onclick = () =>
    downloadCsv("grade.csv", ["id", "grade"], [[folderName() || names.moving, grade]]);
  addEventListener("storage", () => show(storedGrade(key)));
  show(storedGrade(key));
}
