// Grades kept in the browser, for a batch's index and for the reports.
//
// A pair is { id, stamp, home }, where `home` is its folder. A record is a pair's grade for one alignment, as
// { id, stamp, home, grade, time, filed }. A grade of 0 was taken back, and `filed` is the last one that a
// grades.csv has held. Records lie under the id alone, so they are found wherever the folder goes.

const GRADE_COLUMNS = ["id", "grade", "graded_at", "stamp"];
const STAMP = /^(\w+-\w+)-\w+-([0-9a-z]+)$/;
const TOLERATED_STEPS = 3;

const imagesOf = (stamp) => STAMP.exec(stamp)?.[1];

// The rule of `is_same_alignment` in grades.py.
function isSameAlignment(stamp, other) {
  if (stamp === other) return true;
  const [first, second] = [STAMP.exec(stamp), STAMP.exec(other)];
  if (!first || first[1] !== second?.[1] || stamp.length !== other.length) return false;
  const apart = (digit, index) => parseInt(digit, 36) - parseInt(second[2][index], 36);
  return [...first[2]].every((...at) => (apart(...at) + 36 + TOLERATED_STEPS) % 36 <= 2 * TOLERATED_STEPS);
}

// What the browser would not store, and so lasts only until the page is closed.
const unstored = new Map();

const gradeKey = (id) => `itk-retina grades|${id.normalize()}`;
// An index leaves this key, by which a report knows that the two share their storage.
const indexKey = (address) => `itk-retina index|${address.pathname}`;

const recordsOf = (id) =>
  unstored.get(id) ?? withStorage((storage) => JSON.parse(storage.getItem(gradeKey(id)))) ?? [];
const recordOf = (pair) => recordsOf(pair.id).find((record) => isSameAlignment(record.stamp, pair.stamp));
const isUnsaved = (record) => Boolean(record) && record.grade !== (record.filed ?? 0);

// Whether the pair has no grade now, but had one for other images or another alignment.
function isDropped(pair) {
  const related = (record) => record.home === pair.home || imagesOf(record.stamp) === imagesOf(pair.stamp);
  return !recordOf(pair) && recordsOf(pair.id).some((record) => record.grade && related(record));
}

function keep(record) {
  const { id, stamp } = record;
  const records = [record, ...recordsOf(id).filter((each) => !isSameAlignment(each.stamp, stamp))];
  unstored.set(id, records);
  withStorage((storage) => {
    storage.setItem(gradeKey(id), JSON.stringify(records));
    unstored.delete(id);
  });
}

function giveGrade({ id, stamp, home }, grade) {
  const earlier = recordOf({ id, stamp });
  // Later than the last one, even if that came from a clock that runs ahead.
  const time = Math.max(Date.now(), (earlier?.time ?? 0) + 1);
  if (grade || earlier) keep({ id, stamp, home, grade, time, filed: earlier?.filed });
}

// Version 0.1.0 stored a grade under the pair's folder and a digest of its map.
function takeReleasedGrades(pairs) {
  for (const [key, grade] of withStorage(Object.entries) ?? []) {
    const [, home, digest] = /^itk-retina\|(.*)\|(\w+)$/.exec(key) ?? [];
    const pair = home && pairs.find((each) => each.home === home);
    if (!pair) continue;
    const record = { id: pair.id, stamp: pair.stamp.includes(digest) ? pair.stamp : digest, home };
    if (!recordOf(record)) keep({ ...record, grade: Number(grade), time: 1 });
  }
}

function downloadGrades(name, records) {
  const row = ({ id, grade, time, stamp }) => [id, grade || "", new Date(time).toISOString(), stamp];
  downloadCsv(name, GRADE_COLUMNS, records.map(row));
}

// Firefox gives each file its own storage, so the links between the index and a report carry the record.
function carryGrade(link, record) {
  if (!record) return;
  const fragment = encodeURIComponent(JSON.stringify({ ...record, home: undefined }));
  link.setAttribute("href", `${link.getAttribute("href").split("#")[0]}#grade=${fragment}`);
}

function takeCarriedGrade(pairs, { fromIndex }) {
  let carried;
  try {
    carried = JSON.parse(decodeURIComponent(/^#grade=(.*)/.exec(location.hash)[1]));
    history.replaceState(null, "", location.href.split("#")[0]);
  } catch {
    return; // the address carries none
  }
  const { id, stamp, grade, time, filed } = carried;
  const pair = pairs.find((each) => each.id.normalize() === id.normalize());
  const own = pair && recordOf({ id: pair.id, stamp });
  if (!pair || own?.time > time) return;
  // Only the index knows what the cohort's file holds.
  const known = fromIndex ? { filed } : {};
  keep({ ...own, ...known, id: pair.id, stamp, home: pair.home, grade, time });
}

// Asks before the page is left while `isAtRisk`, unless it is left by one of the links that carry a grade.
function warnBeforeLeaving(isAtRisk, links) {
  let byLink = false;
  for (const link of links) {
    link.addEventListener("click", () => {
      byLink = true;
      setTimeout(() => (byLink = false), 1000);
    });
  }
  addEventListener("beforeunload", (event) => {
    if (isAtRisk() && (!byLink || unstored.size)) event.preventDefault();
  });
}

// Another tab may have changed a grade, or a page that has been shown since this one.
function whenGradesChange(show) {
  let waiting;
  const soon = () => {
    clearTimeout(waiting);
    waiting = setTimeout(show);
  };
  addEventListener("storage", soon);
  addEventListener("pageshow", soon);
}
