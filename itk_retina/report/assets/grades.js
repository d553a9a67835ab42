// Grades kept in the browser.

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
