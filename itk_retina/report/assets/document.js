// What every page needs: its elements, its folder, and CSV downloads.

const byId = (id) => document.getElementById(id);

// In a notebook the page has no address of its own.
const folder = new URL(".", location.protocol === "about:" ? "file:///" : location.href);

// A batch names each result's folder by the pair's id. It is empty if the page has no address.
function folderName() {
  const name = folder.pathname.split("/").at(-2);
  try {
    return decodeURIComponent(name);
  } catch {
    return name; // not UTF-8
  }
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
