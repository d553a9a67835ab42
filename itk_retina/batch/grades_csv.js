// Reads a grades.csv, as a page or a spreadsheet saved it. batch/grades.py reads the same files.

const MAX_TITLE_LINES = 50;
// A stamp takes a kilobyte or three, so this is a cohort of tens of thousands.
const MAX_GRADES_BYTES = 100e6;

const columnKey = (name) => name.replace(/[\W_]+/g, "").toLowerCase();

function csvRows(text, delimiter) {
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)" *|([^${delimiter}\r\n]*))(${delimiter}|\r\n?|\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cell)) {
    const value = (quoted?.replaceAll('""', '"') ?? bare).trim();
    rows.at(-1).push(value.replace(/(^|[;\t\r\n])'(?=[\s"]*[=+\-@])/g, "$1"));
    if (end !== delimiter) rows.push([]);
  }
  return rows;
}

// The rows under the header, as objects by column; nothing if no line is a header with id and grade.
function gradeRows(text) {
  const isHeader = (cells) => ["id", "grade"].every((name) => cells.map(columnKey).includes(name));
  for (const delimiter of ",;\t") {
    const rows = csvRows(text, delimiter);
    const start = rows.slice(0, MAX_TITLE_LINES + 1).findIndex(isHeader);
    if (start < 0) continue;
    const named = (cells) => rows[start].map((name, index) => [columnKey(name), cells[index] ?? ""]);
    const body = rows.slice(start + 1).filter((cells) => !isHeader(cells));
    return body.map((cells) => Object.fromEntries(named(cells)));
  }
}

// The rows that give or take back a grade. A cell that is no grade gives NaN.
async function readRecords(file, gradeNames) {
  const gradeIn = (text) => {
    const grade = gradeNames.get(text.toLowerCase().replace(/\s+/g, " ")) ?? Number(text.replace(",", "."));
    return [0, ...gradeNames.values()].includes(grade) ? grade : NaN;
  };
  const timeIn = (text) => (/^\d{4}-/.test(text) && Date.parse(text)) || file.lastModified;
  const rows = file.size <= MAX_GRADES_BYTES ? gradeRows(await file.text()) : undefined;
  return rows
    ?.map((row) => ({ stamp: "", ...row, grade: gradeIn(row.grade), time: timeIn(row.gradedat) }))
    .filter(({ grade, stamp }) => grade !== 0 || stamp);
}
