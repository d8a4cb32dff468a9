// The stretches and their names: editing, undoing, keeping and saving them. Nothing here draws.
// A step is a few consecutive sweeps. The steps of all drives are numbered end to end.

const data = JSON.parse(document.getElementById("data").textContent);
const stepCount = data.answer.length;
const MAX_UNDO = 100;

data.drives.reduce((first, drive) => {
  Object.assign(drive, { first, end: first + drive.marks.length - 1 });
  return drive.end;
}, 0);

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const range = (start, end) => Array.from({ length: end - start }, (_, i) => start + i);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const driveAt = (step) => data.drives.find((drive) => step < drive.end);
const answerAt = (step) => data.answers[data.answer[step]];
const isCategory = (answer) => data.categories.includes(answer);

// As `colour` in report/colours.py.
function colour(name) {
  const key = name.toLowerCase().replaceAll(" ", "_");
  if (Object.hasOwn(data.colours, key)) return data.colours[key];
  let digest = 0x811c9dc5;
  for (const letter of key) digest = Math.imul(digest ^ letter.codePointAt(0), 0x01000193) >>> 0;
  const hue = (digest % 359) / 359, lightness = 0.36 + (Math.floor(digest / 359) % 4) * 0.1;
  const channel = (offset) => {
    const k = (offset + 12 * hue) % 12, chroma = 0.62 * Math.min(lightness, 1 - lightness);
    const value = lightness - chroma * clamp(Math.min(k - 3, 9 - k), -1, 1);
    return Math.round(255 * value).toString(16).padStart(2, "0");
  };
  return "#" + [0, 8, 4].map(channel).join("");
}

// A stretch is {start, group, name}, and lasts until the next one starts. An edit makes a new
// list, so the earlier lists are the history.
const proposed = data.stretches.map((stretch) => ({ ...stretch, name: "" }));
const work = { now: proposed, past: [], future: [] };
const storageKey = `mpo-jax drive ${data.key}`;

// Both return whether the browser allows it.
function restore() {
  try {
    Object.assign(work, JSON.parse(localStorage.getItem(storageKey)));
    return true;
  } catch {
    return false;
  }
}

function keep() {
  // Pages opened from files share a few megabytes. The history goes first if they run out.
  for (const kept of [work, { now: work.now, past: [], future: [] }]) {
    try {
      localStorage.setItem(storageKey, JSON.stringify(kept));
      return true;
    } catch {}
  }
  return false;
}

function record(stretches) {
  if (JSON.stringify(stretches) === JSON.stringify(work.now)) return false;
  Object.assign(work, { now: stretches, past: [...work.past, work.now].slice(-MAX_UNDO), future: [] });
  return true;
}

function travel(from, to) {
  if (!from.length) return false;
  to.push(work.now);
  work.now = from.pop();
  return true;
}

const endOf = (stretches, i) => stretches[i + 1]?.start ?? stepCount;
const indexAt = (stretches, step) => stretches.findLastIndex((stretch) => stretch.start <= step);
// Whether stretch i starts within a drive, so that its start can move or go.
const isLoose = (stretches, i) => i in stretches && driveAt(stretches[i].start).first < stretches[i].start;

function split(stretches, step) {
  const i = indexAt(stretches, step);
  if (stretches[i].start === step) return stretches;
  return stretches.toSpliced(i + 1, 0, { ...stretches[i], start: step });
}

// Stretch i takes in its neighbour, and that one's name if it has none.
function merge(stretches, i, neighbour) {
  const left = Math.min(i, neighbour);
  if (!isLoose(stretches, left + 1)) return stretches;
  const name = stretches[i].name || stretches[neighbour].name;
  return stretches.toSpliced(left, 2, { ...stretches[i], start: stretches[left].start, name });
}

function moveStart(stretches, i, step) {
  if (!isLoose(stretches, i)) return stretches;
  const start = clamp(step, stretches[i - 1].start + 1, endOf(stretches, i) - 1);
  return stretches.with(i, { ...stretches[i], start });
}

// Naming a group spares those of its stretches that were given a name of their own.
function members(stretches, i) {
  const { group, name } = stretches[i];
  const belongs = (other) => other.group === group && ["", name].includes(other.name);
  return range(0, stretches.length).filter((j) => belongs(stretches[j]));
}

function rename(stretches, indices, text) {
  // Training takes names that differ only in case or spacing as one, so the page does too.
  const typed = text.toWellFormed().normalize("NFC").replace(/[\s\p{Cc}]+/gu, " ").trim();
  const meaning = (name) => name.normalize("NFKC").toLowerCase();
  const others = stretches.filter((_, j) => !indices.includes(j)).map((other) => other.name);
  const name = [...others, ...data.categories].find((n) => meaning(n) === meaning(typed)) ?? typed;
  return stretches.map((stretch, j) => (indices.includes(j) ? { ...stretch, name } : stretch));
}

// Each stretch with its end, its scans, the model's commonest answer and the doubt about that.
function summarize(stretches) {
  return stretches.map((stretch, index) => {
    const end = endOf(stretches, index), steps = range(stretch.start, end);
    const votes = data.answers.map(() => 0);
    for (const step of steps) votes[data.answer[step]] += data.scans[step];
    const scans = sum(votes), winner = votes.indexOf(Math.max(...votes));
    const agreeing = steps.filter((step) => data.answer[step] === winner);
    const percent = sum(agreeing.map((step) => data.percent[step] * data.scans[step])) / scans;
    const answer = data.answers[winner];
    const doubt = isCategory(answer) ? 1 - percent / 100 : answer === "(refused)" ? 0 : 1;
    return { ...stretch, index, end, scans, answer, percent, doubt };
  });
}

// Long and doubtful stretches are worth most, and each one of a group quarters the worth of the
// next, which would teach much the same. Named stretches come last.
function byWorth(summaries) {
  const taken = new Map();
  const take = (stretch) => {
    const earlier = taken.get(stretch.group) ?? 0;
    taken.set(stretch.group, earlier + 1);
    return { ...stretch, worth: stretch.worth / 4 ** earlier };
  };
  const descending = (a, b) => b.worth - a.worth;
  const valued = summaries.map((s) => ({ ...s, worth: (s.doubt + 0.05) * Math.sqrt(s.scans) }));
  const named = valued.filter((stretch) => stretch.name).map(take);
  const open = valued.filter((stretch) => !stretch.name).sort(descending).map(take);
  return [...open.sort(descending), ...named];
}

// The named stretches, as data/manifest.py reads them. A folder's frames get a row each.
function manifest(stretches) {
  const rows = stretches.flatMap(({ start, name }, i) => {
    const drive = driveAt(start);
    const [from, to] = [start, endOf(stretches, i)].map((step) => drive.marks[step - drive.first]);
    if (!name || from === to) return [];
    if (!drive.files) return [[drive.path, name, drive.set, from / 1000, to / 1000, drive.topic ?? ""]];
    return drive.files.slice(from, to).map((file) => [`${drive.path}/${file}`, name, drive.set, "", "", ""]);
  });
  const cell = (value) => {
    // The apostrophe keeps a spreadsheet from running a name as a formula.
    const text = String(value).replace(/^'*[=+\-@]/, "'$&");
    return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = [["path", "category", "set", "start", "end", "topic"], ...rows];
  return "\ufeff" + lines.map((row) => row.map(cell).join(",") + "\r\n").join("");
}
