// Grades kept in the browser, and CSV downloads.

const byId = (id) => document.getElementById(id);

// Every page that shows a result finds its grade under the result's folder and the stamp of its map.
const gradeKey = (folder, stamp) =>
  ["itk-retina", new URL(folder, document.baseURI).pathname, stamp].join("|");

function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null; // the browser forbids storage, so grades last until the page is closed
  }
}

const storedGrade = (key) => Number(withStorage((storage) => storage.getItem(key)));

function storeGrade(key, grade) {
  withStorage((storage) => (grade ? storage.setItem(key, grade) : storage.removeItem(key)));
}

function csvCell(value) {
  if (typeof value === "number") return value;
  // An apostrophe keeps a spreadsheet from running text as a formula.
  const safe = value.replace(/(^|[;\r\n])(?=[\s"]*[=+\-@])/g, "$1'");
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function downloadCsv(name, columns, rows) {
  const text = [columns, ...rows].map((row) => row.map(csvCell).join(",") + "\n").join("");
  // Excel takes a file for UTF-8 only if it has the mark.
  const mark = /[^\0-\x7f]/.test(text) ? "\ufeff" : "";
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([mark, text], { type: "text/csv" }));
  link.download = name;
  link.click();
}
