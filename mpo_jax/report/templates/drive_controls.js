// What the mouse and the keys do.

const say = (text) => ($("status").textContent = text);
const visit = (stretch) => stretch && moveCursor((stretch.start + stretch.end) >> 1);

function changed(message) {
  $("unkept").hidden = keep();
  drawAll();
  say(message);
}

const edit = (stretches, message) => record(stretches) && changed(message);

function nameThese(indices, text) {
  const stretches = rename(work.now, indices, text), { name } = stretches[indices[0]];
  const these = counted(indices.length, "stretch", "stretches");
  edit(stretches, name ? `Named ${these} “${name}”.` : `Cleared the name of ${these}.`);
  $("name").blur(); // The keys are shortcuts again.
}

const nameStretch = (text) => nameThese([view.chosen.index], text);
const nameGroup = (text) => text.trim() ? nameThese(members(work.now, view.chosen.index), text) : $("name").focus();
const moveBoundary = (i, step) => edit(moveStart(work.now, i, step), "Moved the boundary.");
const mergeWith = (side) => edit(merge(work.now, view.chosen.index, view.chosen.index + side), "Merged.");

function moveNearestBoundary() {
  const distance = (i) => Math.abs(work.now[i].start - view.cursor);
  const loose = [view.chosen.index, view.chosen.index + 1].filter((i) => isLoose(work.now, i));
  if (loose.length) moveBoundary(loose.sort((a, b) => distance(a) - distance(b))[0], view.cursor);
}

let player = null;

function play() {
  player = player ? clearInterval(player) : setInterval(() => {
    const next = data.sketched.find((step) => step > view.cursor);
    next === undefined ? play() : moveCursor(next);
  }, 100);
  $("play").textContent = player ? "Pause" : "Play";
}

function save() {
  if ($("save").disabled) return say("Name a stretch first.");
  const href = URL.createObjectURL(new Blob([manifest(work.now)], { type: "text/csv" }));
  element("a", { href, download: data.manifest }).click();
  say(`Saved ${data.manifest}.`);
}

const actions = {
  undo: () => travel(work.past, work.future) && changed("Undone."),
  redo: () => travel(work.future, work.past) && changed("Redone."),
  restart: () => edit(proposed, "Back at the model's stretches. Undo brings your work back."),
  split: () => edit(split(work.now, view.cursor), "Split."),
  "merge-previous": () => mergeWith(-1),
  "merge-next": () => mergeWith(1),
  "name-group": () => nameGroup($("name").value),
  clear: () => nameStretch(""),
  next: () => {
    const open = byWorth(view.summaries).filter(({ name }) => !name);
    visit(open[(open.findIndex(({ index }) => index === view.chosen.index) + 1) % open.length]);
  },
  "zoom-in": () => setZoom(view.zoom * 2),
  "zoom-out": () => setZoom(view.zoom / 2),
  play,
  save,
};
for (const [id, action] of Object.entries(actions)) $(id).onclick = action;

const handleIndex = (node) => [...$("handles").children].indexOf(node);

function arrow(event, direction) {
  const steps = direction * (event.shiftKey ? 10 : 1), i = handleIndex(event.target);
  if (i < 0) return moveCursor(view.cursor + steps);
  moveBoundary(i, work.now[i].start + steps);
  moveCursor(work.now[i].start);
}

const keys = {
  arrowleft: (event) => arrow(event, -1),
  arrowright: (event) => arrow(event, 1),
  j: () => visit(view.summaries[view.chosen.index - 1]),
  k: () => visit(view.summaries[view.chosen.index + 1]),
  n: actions.next,
  enter: () => ($("name").focus(), $("name").select()),
  a: () => isCategory(view.chosen.answer) && nameStretch(view.chosen.answer),
  g: () => nameGroup(view.chosen.name),
  delete: actions.clear,
  backspace: actions.clear,
  s: actions.split,
  m: (event) => mergeWith(event.shiftKey ? -1 : 1),
  b: moveNearestBoundary,
  z: (event) => (event.shiftKey ? actions.redo() : actions.undo()),
  y: actions.redo,
  p: play,
  "+": actions["zoom-in"],
  "=": actions["zoom-in"],
  "-": actions["zoom-out"],
  ...Object.fromEntries(range(0, 9).map((i) => [i + 1, () => view.names[i] && nameStretch(view.names[i])])),
};

// What a key does, if it is not the browser's or a field's own.
function shortcut(event) {
  const key = event.key?.toLowerCase(), isCommand = event.ctrlKey || event.metaKey;
  if (event.altKey || event.isComposing) return null;
  if (isCommand && key === "s") return save;
  if (event.target === $("name")) {
    if (key === "enter" && event.shiftKey) return actions["name-group"];
    return key === "escape" ? () => (drawEditor(), $("name").blur()) : null;
  }
  if (isCommand) return ["z", "y"].includes(key) ? keys[key] : null;
  if (event.target === $("order") || (key === "enter" && event.target.matches("button"))) return null;
  return keys[key];
}

document.onkeydown = (event) => {
  const action = shortcut(event);
  if (!action) return;
  event.preventDefault();
  action(event);
};

// A button that kept the focus after a click would take the next Enter.
document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

$("editor").onsubmit = (event) => {
  event.preventDefault();
  nameStretch($("name").value);
};
$("name").onfocus = () => player && play();
$("chips").onclick = ({ target }) => target.closest("button") && nameStretch(target.closest("button").value);
$("order").onchange = () => (drawCards(), $("order").blur());
$("cards").onclick = ({ target }) => {
  const card = target.closest("button");
  if (!card) return;
  visit(view.summaries[card.value]);
  card.blur();
  $("desk").scrollIntoView({ block: "nearest" });
};

// Calls `move` at the press and for as long as the pointer is down, and then `drop`.
function drag(node, press, move, drop = () => {}) {
  if (press.button) return;
  node.setPointerCapture(press.pointerId);
  node.onpointermove = move;
  node.onlostpointercapture = () => ((node.onpointermove = null), drop());
  move(press);
}

$("track").onpointerdown = (press) => {
  const position = ({ clientX }) => {
    const { left, width } = $("track").getBoundingClientRect();
    return ((clientX - left) / width) * stepCount;
  };
  const i = handleIndex(press.target);
  if (i < 0) return drag($("track"), press, (event) => moveCursor(Math.floor(position(event))));
  const grip = position(press) - work.now[i].start;
  let moved = work.now;
  const move = (event) => {
    moved = moveStart(work.now, i, Math.round(position(event) - grip));
    view.cursor = moved[i].start;
    drawTimeline(moved);
  };
  drag($("track"), press, move, () => edit(moved, "Moved the boundary."));
};

$("route").onpointerdown = (press) =>
  drag($("route"), press, ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform($("route").getScreenCTM().inverse());
    const { first, end } = driveAt(view.cursor);
    const distance = (step) => Math.hypot(view.place(step)[0] - x, view.place(step)[1] - y);
    moveCursor(range(first, end).filter(view.place).reduce((best, step) => (distance(step) < distance(best) ? step : best)));
  });

window.onresize = () => setZoom(view.zoom);
window.onstorage = ({ key }) => key === storageKey && restore() && drawAll(); // From another tab.
window.onbeforeunload = (event) => {
  if (!$("unkept").hidden && work.past.length) event.preventDefault();
};

$("unkept").hidden = restore();
drawAnswers();
drawAll();
setZoom(1);
visit(byWorth(view.summaries)[0]);
if (work.past.length) say("Your earlier work is restored.");
