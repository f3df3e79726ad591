// Draws the trace events in #data: a lane for each node, and a row for each event in order of time.
// Above them go the operations of a history that is not linearizable, with a lane for each client.
"use strict";

const ROW = 18, TIMES = 130, CHARACTER = 7.3, BAND = 9;
const byId = (id) => document.getElementById(id);
const trace = JSON.parse(byId("data").textContent);

const nodes = new Map(), tasks = new Map();
for (const event of trace.traceEvents) {
  if (event.name === "process_name" && event.ph === "M") nodes.set(event.pid, event.args.name);
  if (event.name === "thread_name" && event.ph === "M") tasks.set(event.tid, event.args.name);
}
const events = trace.traceEvents.filter((event) => event.ph !== "M").sort((a, b) => a.ts - b.ts);
const laneWidth = nodes.size > 8 ? 56 : 96;
const laneOf = (event) => TIMES + (event.pid - 0.5) * laneWidth;
const textStart = TIMES + nodes.size * laneWidth + 12;

// The two ends of a message or of a fault know each other.
const starts = new Map();
for (const event of events) {
  const id = event.bind_id || (event.id2 && event.id2.local);
  if (event.flow_out || event.ph === "b") starts.set(id, event);
  else if (id) Object.assign(event, { start: starts.get(id) }).start.end = event;
}

function add(parent, tag, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

const classOf = (event) => event.cat + (event.cat === "history" && event.args.offends ? " offends" : "");
const seconds = (event) => `${(event.ts / 1e6).toFixed(6)} s`;

function describeOperation(event) {
  const verb = event.ph === "b" ? "begins" : event.args.event ? "ends" : "has no reply to";
  return `client ${event.args.client} ${verb} ${event.name}`;
}

function describe(event) {
  const node = nodes.get(event.pid), task = tasks.get(event.tid);
  if (event.flow_out) return `${node} sends ${event.name} to ${nodes.get(event.end.pid)}`;
  if (event.flow_in) return `${node} gets ${event.name} from ${nodes.get(event.start.pid)}`;
  if (event.cat === "history") return describeOperation(event);
  if (event.ph === "e") return `over: ${event.name}`;
  if (event.cat === "fault" || event.cat === "switch") return event.name;
  return `${node}${task.startsWith("task ") ? " " + task : ""}: ${event.name}`;
}

function isShown(event, wanted) {
  if (["failure", "fault", "history"].includes(event.cat)) return true;
  const box = byId(event.cat);
  if (box && !box.checked) return false;
  const other = event.start || event.end || event;
  return [event, other].some((one) => describe(one).toLowerCase().includes(wanted));
}

function drawBands(chart, shown) {
  const open = new Map(); // for each node, where the bands in its columns end
  for (const event of shown.filter((one) => one.ph === "b")) {
    const columns = open.get(event.pid) || open.set(event.pid, []).get(event.pid);
    const free = columns.findIndex((bottom) => bottom < event.y);
    const column = free < 0 ? columns.length : free;
    columns[column] = event.end.y;
    const offset = Math.ceil(column / 2) * (column % 2 ? 1 : -1) * (BAND + 2);
    const band = add(chart, "rect", {
      class: event.cat === "fault" ? "band" : `band ${classOf(event)}`, x: laneOf(event) + offset - BAND / 2, y: event.y - 4,
      width: BAND, height: event.end.y - event.y + 8, rx: 2,
    });
    add(band, "title", {}, event.name);
  }
}

function drawArrow(chart, from, to) {
  const [x, y, endX, endY] = [laneOf(from), from.y, laneOf(to), to.y];
  const path = x === endX ? `M${x},${y} C${x + 26},${y} ${x + 26},${endY} ${x},${endY}`
    : `M${x},${y} L${endX},${endY}`;
  add(add(chart, "path", { class: "arrow", d: path }), "title", {}, describe(from));
}

function drawRow(chart, event, width) {
  const row = add(chart, "g", { class: `row ${classOf(event)}` });
  add(row, "rect", { y: event.y - ROW / 2, width, height: ROW });
  add(row, "text", { class: "time", x: TIMES - 14, y: event.y }, seconds(event));
  if (!event.flow_in) add(row, "circle", { cx: laneOf(event), cy: event.y, r: event.cat === "failure" ? 6 : 2.5 });
  add(row, "text", { class: "text", x: textStart, y: event.y }, describe(event));
}

function draw() {
  const wanted = byId("filter").value.toLowerCase();
  const shown = events.filter((event) => isShown(event, wanted));
  shown.forEach((event, index) => { event.y = (index + 1) * ROW; });
  const longest = shown.reduce((most, event) => Math.max(most, describe(event).length), 0);
  const width = textStart + longest * CHARACTER + 16, height = (shown.length + 1) * ROW;

  const chart = byId("chart"), names = byId("names");
  for (const svg of [chart, names]) {
    svg.replaceChildren();
    svg.setAttribute("width", width);
  }
  chart.setAttribute("height", height);
  const head = add(chart, "marker", { id: "head", markerWidth: 8, markerHeight: 6, refX: 8, refY: 3, orient: "auto" });
  add(head, "path", { d: "M0,0 L8,3 L0,6 z" });
  for (const [pid, name] of nodes) {
    const x = laneOf({ pid }), room = Math.floor(laneWidth / CHARACTER) - 1;
    add(chart, "line", { class: "lane", x1: x, x2: x, y2: height });
    const label = add(names, "text", { class: "name", x, y: 14 }, name.length > room ? name.slice(0, room - 1) + "…" : name);
    add(label, "title", {}, name);
  }
  for (const event of shown) drawRow(chart, event, width);
  drawBands(chart, shown);
  for (const event of shown.filter((one) => one.flow_out)) drawArrow(chart, event, event.end);
}

// ---- A history. An operation is its first event; one with no reply ends at event 0. ----

const operations = events.filter((event) => event.cat === "history" && event.ph === "b");
const BAR = 24, BAR_ROW = 32, BAR_CHARACTER = 7.9, CLIENTS = 130, AXIS = 22, MOST_FAULTS = 4;

// The last few that struck, or were in force, while the operations ran. One on several nodes counts once.
function faultsBetween(from, to) {
  const faults = events.filter((one) => one.cat === "fault" && one.ph !== "e" && one.ts <= to && (one.end || one).ts >= from);
  return [...new Map(faults.map((one) => [`${one.ts} ${one.name}`, one])).values()].slice(-MOST_FAULTS);
}

// A fault's bar shows its times already.
const labelOf = (event) => event.cat === "fault" ? event.name.split(/, (?:after|for) \d/)[0] : event.name;

// Gives a lane's bars their places. Those that would collide get rows of their own. Returns its bottom.
function placeLane(lane, xOf, right) {
  const rows = [];
  for (const event of lane.events) {
    const x = xOf(event) || CLIENTS, end = event.end ? xOf(event.end) || right : x + 4;
    const length = labelOf(event).length * BAR_CHARACTER + 16;
    const textX = length <= end - x ? x : end + length <= right ? end : x - length >= CLIENTS ? x - length : x;
    const free = rows.findIndex((taken) => taken < Math.min(x, textX));
    const row = free < 0 ? rows.length : free;
    rows[row] = Math.max(end, textX + length);
    event.bar = { x, end, textX, reach: rows[row], y: lane.top + (row + 0.5) * BAR_ROW };
  }
  return lane.top + rows.length * BAR_ROW;
}

function drawBar(svg, event) {
  const { x, end, textX, y } = event.bar, unknown = event.cat === "history" && !event.end.args.event;
  const bar = add(svg, "g", { class: `interval ${classOf(event)}${unknown ? " unknown" : ""}` });
  add(bar, "rect", { x, y: y - BAR / 2, width: end - x, height: BAR, rx: 4 });
  add(bar, "text", { x: textX + 8, y: y + 1 }, labelOf(event));
  add(bar, "title", {}, `${event.name}\nfrom ${seconds(event)} ${unknown ? "on" : "to " + seconds(event.end || event)}`);
}

function drawIntervals() {
  const edges = operations.flatMap((one) => [one, one.end]).filter((one) => one.args.event)
    .sort((a, b) => a.args.event - b.args.event);
  const from = edges[0].ts, to = edges[edges.length - 1].ts, faults = faultsBetween(from, to);
  const faultEdges = faults.flatMap((one) => one.end ? [one, one.end] : [one]).filter((one) => one.ts >= from && one.ts <= to);
  const moments = [...edges, ...faultEdges].sort((a, b) => a.ts - b.ts);
  const right = Math.max(640, Math.min(document.body.clientWidth - 50, CLIENTS + moments.length * 240));
  const step = (right - CLIENTS) / moments.length;
  const xOf = (event) => moments.includes(event) ? CLIENTS + (moments.indexOf(event) + 0.5) * step : undefined;

  const lanes = [...new Set(operations.map((one) => one.args.client))].sort((a, b) => a - b)
    .map((client) => ({ name: `client ${client}`, events: operations.filter((one) => one.args.client === client) }));
  if (faults.length) lanes.push({ name: "faults", events: faults });
  const height = lanes.reduce((top, lane) => placeLane(Object.assign(lane, { top }), xOf, right), AXIS);
  const bars = lanes.flatMap((lane) => lane.events), svg = byId("intervals");
  svg.replaceChildren();
  svg.setAttribute("width", Math.max(right, ...bars.map((one) => one.bar.reach)) + 2);
  svg.setAttribute("height", height + 1);

  let labelled = -Infinity;
  for (const event of moments) {
    const x = xOf(event);
    add(svg, "line", { class: "tick", x1: x, x2: x, y1: AXIS, y2: height });
    if (x - labelled < 12 * CHARACTER || x + 5 * CHARACTER > right) continue;
    add(svg, "text", { class: "moment", x, y: AXIS / 2 }, seconds(event));
    labelled = x;
  }
  for (const y of [...lanes.map((lane) => lane.top), height]) add(svg, "line", { class: "rule", x2: right, y1: y, y2: y });
  for (const { name, top } of lanes) add(svg, "text", { class: "client", y: top + BAR_ROW / 2 }, name);
  for (const event of bars) drawBar(svg, event);
}

// ---- The page ----

const about = trace.otherData, failure = events.find((event) => event.cat === "failure");
document.title = byId("title").textContent = `${about.test || "edo"}, seed ${about.seed}`;
byId("verdict").textContent = failure ? `Failed at ${seconds(failure)}: ${failure.name}` : "Passed";
byId("verdict").className = failure ? "failure" : "";
const leftOut = [["first", about.left_out], ["last", about.left_out_after]].filter(([, count]) => count > 0);
if (leftOut.length) byId("note").textContent = `The ${leftOut.map((one) => one.join(" ")).join(" and the ")} lines and messages are left out.`;
byId("operation").checked = events.length < 150;
for (const id of ["message", "operation", "filter"]) byId(id).addEventListener("input", draw);
draw();
if (operations.length) {
  byId("history").hidden = false;
  byId("key").textContent = `Key ${operations[0].args.key}.`;
  drawIntervals();
  window.addEventListener("resize", drawIntervals);
  const offenders = operations.filter((one) => one.args.offends);
  const last = Math.max(...offenders.map((one) => one.end.y)) + 4 * ROW - byId("rows").clientHeight;
  byId("rows").scrollTop = Math.max(offenders[0].y - 2 * ROW, last);
} else if (failure) {
  byId("rows").scrollTop = byId("rows").scrollHeight;
}
byId("rows").focus(); // so that keys scroll it
