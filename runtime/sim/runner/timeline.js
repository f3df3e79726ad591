// Draws the trace events in #data: a lane for each node, and a row for each event in order of time.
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

function describe(event) {
  const node = nodes.get(event.pid), task = tasks.get(event.tid);
  if (event.flow_out) return `${node} sends ${event.name} to ${nodes.get(event.end.pid)}`;
  if (event.flow_in) return `${node} gets ${event.name} from ${nodes.get(event.start.pid)}`;
  if (event.ph === "e") return `over: ${event.name}`;
  if (event.cat === "fault" || event.cat === "switch") return event.name;
  return `${node}${task.startsWith("task ") ? " " + task : ""}: ${event.name}`;
}

function isShown(event, wanted) {
  if (event.cat === "failure" || event.cat === "fault") return true;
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
      class: "band", x: laneOf(event) + offset - BAND / 2, y: event.y - 4,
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
  const row = add(chart, "g", { class: `row ${event.cat}` });
  add(row, "rect", { y: event.y - ROW / 2, width, height: ROW });
  add(row, "text", { class: "time", x: TIMES - 14, y: event.y }, `${(event.ts / 1e6).toFixed(6)} s`);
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

const about = trace.otherData, failure = events.find((event) => event.cat === "failure");
document.title = byId("title").textContent = `${about.test || "edo"}, seed ${about.seed}`;
byId("verdict").textContent = failure ? `Failed at ${(failure.ts / 1e6).toFixed(6)} s: ${failure.name}` : "Passed";
byId("verdict").className = failure ? "failure" : "";
if (about.left_out) byId("note").textContent = `The first ${about.left_out} lines and messages are left out.`;
byId("operation").checked = events.length < 150;
for (const id of ["message", "operation", "filter"]) byId(id).addEventListener("input", draw);
draw();
if (failure) window.scrollTo(0, document.documentElement.scrollHeight);
