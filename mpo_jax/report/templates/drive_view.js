// Draws the page. Users' text enters it as text nodes and properties alone, never as markup.

const $ = (id) => document.getElementById(id);
const view = { cursor: 0, zoom: 1, summaries: [], chosen: null, names: [], place: null };

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes) {
  const node = document.createElementNS($("route").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

const percent = (step) => `${(100 * step) / stepCount}%`;
const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
const groupName = (group) => (group < 26 ? "" : groupName(Math.floor(group / 26) - 1)) + String.fromCharCode(65 + (group % 26));
const category = (name) =>
  element("span", { className: "category", title: name }, element("i", { style: `background:${colour(name)}` }), element("bdi", {}, name));

function clock(milliseconds, tenths = true) {
  const [hours, rest] = new Date(Math.round(milliseconds / 100) * 100).toISOString().slice(11, tenths ? 21 : 19).split(/:(.*)/);
  const total = 24 * Math.floor((milliseconds + 50) / 864e5) + Number(hours);
  return total ? `${total}:${rest}` : rest.replace(/^0/, "");
}

function moment(step) {
  const drive = driveAt(step), mark = drive.marks[step - drive.first];
  return drive.files ? drive.files[mark] : clock(mark);
}

function span({ start, end }) {
  const drive = driveAt(start), [from, to] = [start, end].map((step) => drive.marks[step - drive.first]);
  const text = drive.files ? `files ${from + 1} to ${to}` : `${clock(from)} to ${clock(to)}`;
  return data.drives.length > 1 ? `${text} of ${drive.name}` : text;
}

// The sketch nearest to a step: from within its stretch if that has one, else from its drive.
function sketchNear(step, stretch) {
  const drive = driveAt(step);
  for (const [start, end] of [[stretch.start, stretch.end], [drive.first, drive.end]]) {
    const inside = range(0, data.sketched.length).filter((i) => start <= data.sketched[i] && data.sketched[i] < end);
    if (!inside.length) continue;
    const distance = (i) => Math.abs(data.sketched[i] - step);
    const nearest = inside.reduce((best, i) => (distance(i) < distance(best) ? i : best));
    const [panorama, overhead, reach] = $("sketches").children[nearest].textContent.split(" ");
    return { panorama, overhead, reach, step: data.sketched[nearest] };
  }
  return null;
}

function drawAnswers() {
  const paths = data.answers.map(() => "");
  data.answer.forEach((answer, step) => {
    const height = isCategory(data.answers[answer]) ? data.percent[step] : 100;
    paths[answer] += `M${step} 100h1v-${height}h-1z`;
  });
  $("answers").setAttribute("viewBox", `0 0 ${stepCount} 100`);
  $("answers").replaceChildren(...paths.map((d, i) => shape("path", { d, fill: colour(data.answers[i]) })));
}

function drawTicks() {
  const pixels = $("track").offsetWidth / stepCount, ticks = [];
  const tick = (step, text, className = "") => ticks.push(element("span", { className, style: `left:${percent(step)}` }, text));
  for (const { marks, files, first, end, name } of data.drives) {
    const least = (70 * (marks.at(-1) - marks[0])) / ((end - first) * pixels);
    const round = files
      ? range(0, 18).map((i) => [1, 2, 5][i % 3] * 10 ** Math.floor(i / 3))
      : [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200].map((seconds) => 1000 * seconds);
    const interval = round.find((each) => each >= least) ?? Infinity;
    let free = 0; // The first pixel that no label covers.
    if (data.drives.length > 1) {
      const letters = Math.min(24, Math.floor(((end - first) * pixels) / 8));
      tick(first, name.slice(0, letters), "drive");
      free = 8 * Math.min(letters, name.length) + 8;
    }
    for (let i = 0; i < end - first && (end - first - i) * pixels > 45; i++) {
      const value = Math.floor(marks[i] / interval) * interval;
      if (i * pixels >= free && value > (marks[i - 1] ?? marks[0] - 100)) {
        tick(first + i, files ? marks[i] + 1 : clock(marks[i], false));
        free = i * pixels + 50;
      }
    }
  }
  $("ticks").replaceChildren(...ticks);
}

function drawStretches() {
  const pixels = $("track").offsetWidth / stepCount;
  const blocks = view.summaries.map((stretch) => {
    const { start, end, name, answer, group } = stretch, fill = colour(name || answer);
    const [red, green, blue] = [1, 3, 5].map((i) => parseInt(fill.slice(i, i + 2), 16));
    const text = 0.3 * red + 0.59 * green + 0.11 * blue > 125 ? "#000" : "#fff";
    const style = `left:${percent(start)};width:${percent(end - start)};--colour:${fill};--text:${text}`;
    const lines = [element("b", {}, groupName(group)), element("bdi", {}, name || `${answer}?`)];
    const fitting = lines.slice(0, [22, 48].filter((width) => (end - start) * pixels > width).length);
    return element("div", { className: name ? "stretch named" : "stretch", style, title: `${name || answer + "?"}, ${span(stretch)}` }, ...fitting);
  });
  $("stretches").replaceChildren(...blocks);
}

// Only the chosen stretch has handles where the others are too narrow to leave room for a click.
function drawHandles() {
  const pixels = $("track").offsetWidth / stepCount, { summaries, chosen } = view;
  while ($("handles").children.length < summaries.length) {
    $("handles").append(element("div", { className: "handle", role: "slider", ariaLabel: "Boundary", tabIndex: 0 }));
  }
  [...$("handles").children].forEach((handle, i) => {
    const isNear = i === chosen.index || i === chosen.index + 1 || handle === document.activeElement;
    const isRoomy = () => [i - 1, i].every((j) => (summaries[j].end - summaries[j].start) * pixels > 24);
    handle.hidden = !isLoose(summaries, i) || !(isNear || isRoomy());
    if (handle.hidden) return;
    const step = summaries[i].start;
    Object.assign(handle, { ariaValueNow: step, ariaValueMax: stepCount, ariaValueText: moment(step), tabIndex: isNear ? 0 : -1 });
    handle.style.left = percent(step);
  });
}

// Sets `view.place`, which gives a step's point on the map of the cursor's drive, or null.
function drawRoute() {
  const drive = driveAt(view.cursor);
  $("map").hidden = !drive.route;
  view.place = () => null;
  if (!drive.route) return;
  const known = drive.route.filter(Boolean);
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...known.map((point) => point[axis]))));
  const scale = 160 / Math.max(right - left, top - bottom, 10);
  view.place = (step) => {
    const point = drive.route[step - drive.first];
    return point && [100 + scale * (point[0] - (left + right) / 2), 94 - scale * (point[1] - (top + bottom) / 2)];
  };
  const lines = [];
  for (const stretch of view.summaries.filter(({ start }) => driveAt(start) === drive)) {
    for (const step of range(stretch.start, stretch.end).filter(view.place)) {
      const last = lines.at(-1), name = stretch.name || answerAt(step), point = view.place(step);
      last?.points.push(point);
      if (last?.name !== name || last.stretch !== stretch) lines.push({ name, stretch, points: [point, point] });
    }
  }
  $("lines").replaceChildren(
    ...lines.map(({ name, stretch, points }) =>
      shape("polyline", { points: points.join(" "), style: `stroke:${colour(name)}`, class: stretch === view.chosen ? "chosen" : "" })),
  );
  const power = 10 ** Math.floor(Math.log10(60 / scale));
  const metres = power * [5, 2, 1].find((factor) => factor * power * scale <= 60.001);
  $("bar").setAttribute("d", `M8 190v3h${metres * scale}v-3`);
  $("metres").textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  $("frame").textContent = drive.gps ? "By GPS; north is up" : "By poses; y is up";
}

function drawCards() {
  const { summaries } = view;
  const orders = { worth: byWorth, group: (all) => all.toSorted((a, b) => a.group - b.group), time: (all) => all };
  const cards = orders[$("order").value](summaries).map((stretch) => {
    const { index, start, end, name, answer, group } = stretch;
    const sketch = sketchNear((start + end) >> 1, stretch);
    return element(
      "button",
      { className: name ? "card named" : "card", value: index },
      element("img", sketch ? { src: sketch.panorama, alt: "", loading: "lazy" } : { alt: "" }),
      category(name || answer),
      element("small", {}, name ? "✓ named" : isCategory(answer) ? `model, ${Math.round(stretch.percent)}%` : "model"),
      element("small", {}, span(stretch)),
      element("small", {}, `group ${groupName(group)}`),
    );
  });
  $("cards").replaceChildren(...cards);
  markChosen();
}

function markChosen() {
  const { summaries, chosen } = view;
  for (const card of $("cards").children) card.classList.toggle("chosen", Number(card.value) === chosen.index);
  [...$("stretches").children].forEach((block, i) => {
    block.classList.toggle("chosen", i === chosen.index);
    block.classList.toggle("alike", summaries[i].group === chosen.group);
  });
}

function drawEditor() {
  const { summaries, chosen, names } = view, { index, answer } = chosen;
  const alike = summaries.filter(({ group }) => group === chosen.group).length - 1;
  $("heading").textContent = `Stretch ${index + 1} of ${summaries.length}`;
  $("span").textContent = `${span(chosen)} · ${counted(chosen.scans, "scan")}`;
  $("suggestion").replaceChildren(
    "The model says ", category(answer), isCategory(answer) ? `, ${Math.round(chosen.percent)}%. ` : ". ",
    alike ? `Group ${groupName(chosen.group)} has ${counted(alike, "more stretch", "more stretches")} like it.` : "No other stretch is like it.",
  );
  $("name").value = chosen.name;
  $("name-group").textContent = `Name group ${groupName(chosen.group)} (${members(summaries, index).length})`;
  $("chips").replaceChildren(
    ...names.map((name, i) =>
      element("button", { type: "button", value: name, ariaPressed: name === chosen.name }, category(name), i < 9 ? element("kbd", {}, i + 1) : "")),
  );
  $("merge-previous").disabled = !isLoose(summaries, index);
  $("merge-next").disabled = !isLoose(summaries, index + 1);
  $("clear").disabled = !chosen.name;
}

function moveCursor(step) {
  const cursor = (view.cursor = clamp(step, 0, stepCount - 1));
  const chosen = view.summaries[indexAt(view.summaries, cursor)];
  if (chosen !== view.chosen) {
    view.chosen = chosen;
    for (const draw of [drawEditor, drawHandles, drawRoute, markChosen]) draw();
  }
  const sketch = sketchNear(cursor, chosen), point = view.place(cursor);
  for (const id of ["panorama", "overhead"]) {
    $(id).style.visibility = sketch ? "" : "hidden";
    if (sketch) $(id).src = sketch[id];
  }
  const pictured = !sketch ? "no picture" : sketch.step === cursor ? "" : `pictures from ${moment(sketch.step)}`;
  const says = isCategory(answerAt(cursor)) ? `${answerAt(cursor)}, ${data.percent[cursor]}%` : answerAt(cursor);
  $("moment").textContent = [moment(cursor), says, pictured].filter(Boolean).join(" · ");
  $("reach").textContent = sketch ? `Rings at ${sketch.reach / 2} and ${sketch.reach} m` : "";
  $("here").style.display = point ? "" : "none";
  if (point) $("here").setAttribute("transform", `translate(${point})`);
  $("cursor").style.left = percent(cursor + 0.5);
  $("split").disabled = cursor === chosen.start;
  const { scrollLeft, clientWidth } = $("window"), x = $("cursor").offsetLeft;
  if (x < scrollLeft - 2 || x > scrollLeft + clientWidth + 2) $("window").scrollLeft = x - clientWidth / 2;
}

function setZoom(zoom) {
  const most = Math.max(1, (12 * stepCount) / $("window").clientWidth);
  view.zoom = clamp(zoom, 1, most);
  $("track").style.width = `${100 * view.zoom}%`;
  $("window").scrollLeft = $("cursor").offsetLeft - $("window").clientWidth / 2;
  $("zoom-out").disabled = view.zoom === 1;
  $("zoom-in").disabled = view.zoom === most;
  for (const draw of [drawTicks, drawStretches, drawHandles, markChosen]) draw();
}

// While a boundary is being dragged, this shows stretches that are not yet recorded.
function drawTimeline(stretches) {
  view.summaries = summarize(stretches);
  drawStretches();
  moveCursor(view.cursor);
}

function drawAll() {
  const named = work.now.map(({ name }) => name).filter(Boolean);
  // A name keeps its place in the list, and so its key, for as long as it is in use.
  const own = [...view.names, ...named].filter((name) => named.includes(name) && !isCategory(name));
  view.names = [...new Set([...own, ...data.categories])];
  drawTimeline(work.now);
  drawCards();
  const answers = data.answers.filter((_, i) => data.answer.includes(i));
  $("legend").replaceChildren(...[...new Set([...named, ...answers])].map(category));
  $("names").replaceChildren(...view.names.map((value) => element("option", { value })));
  const groups = new Set(work.now.map(({ group }) => group)).size;
  $("totals").textContent = `${counted(sum(data.scans), "scan")} · ${counted(work.now.length, "stretch", "stretches")} in ${counted(groups, "group")} · ${named.length} named`;
  $("undo").disabled = !work.past.length;
  $("redo").disabled = !work.future.length;
  $("save").disabled = !named.length;
  $("next").disabled = named.length === work.now.length;
}
